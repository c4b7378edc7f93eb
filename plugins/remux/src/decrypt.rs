use crate::error::{Error, Result};
use aes::cipher::{BlockModeDecrypt, KeyIvInit, block_padding::Pkcs7};

/// Undoes HLS's `METHOD=AES-128`, in place.
pub fn decrypt(mut segment: Vec<u8>, key: &[u8; 16], iv: &[u8; 16]) -> Result<Vec<u8>> {
    let plain = cbc::Decryptor::<aes::Aes128>::new(key.into(), iv.into()).decrypt_padded::<Pkcs7>(&mut segment);
    let size = plain.map_err(|_| Error::Malformed("a segment does not decrypt with its key"))?.len();
    segment.truncate(size);
    Ok(segment)
}
