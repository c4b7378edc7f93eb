//! Version 1 of meshdog's ABI, around the crate's `encode` and `decode`. It is the same for every format.

use std::cell::RefCell;

thread_local! {
    /// Holds the input, and then the output.
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[unsafe(no_mangle)]
extern "C" fn meshdog_abi() -> u32 {
    1
}

#[unsafe(no_mangle)]
extern "C" fn meshdog_alloc(length: usize) -> *mut u8 {
    BUFFER.set(vec![0; length]);
    BUFFER.with_borrow_mut(|buffer| buffer.as_mut_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn meshdog_encode(_address: usize, _length: usize) -> i64 {
    answer(crate::encode(&BUFFER.take()))
}

#[unsafe(no_mangle)]
extern "C" fn meshdog_decode(_address: usize, _length: usize) -> i64 {
    answer(crate::decode(&BUFFER.take()))
}

fn answer(result: crate::Result<Vec<u8>>) -> i64 {
    let rejected = result.is_err();
    let output = result.unwrap_or_else(|error| error.to_string().into_bytes());
    let place = (output.as_ptr() as i64) << 32 | output.len() as i64;
    BUFFER.set(output);
    if rejected { !place } else { place }
}
