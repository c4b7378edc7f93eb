//! A quick look at long text.

/// Whether every byte is from a space to a tilde, as in nearly every URL. It takes eight at a time.
pub fn is_printable(text: &str) -> bool {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let (words, rest) = text.as_bytes().as_chunks();
    // A byte's top bit ends up set if it is below a space, or from DEL up. Only such a byte carries into the next.
    let marks = |word: u64| word | word.wrapping_sub(ONES * 0x20) | word.wrapping_add(ONES);
    let marked = words.iter().fold(0, |marked, &word| marked | marks(u64::from_ne_bytes(word)));
    marked & (ONES * 0x80) == 0 && rest.iter().all(|byte| (b' '..=b'~').contains(byte))
}

#[test]
fn any_character_is_judged_in_any_place() {
    for (c, place) in ('\0'..='ÿ').flat_map(|c| (0..20).map(move |place| (c, place))) {
        let mut text = " ~a".repeat(7);
        text.insert(place, c);
        assert_eq!(is_printable(&text), (' '..='~').contains(&c), "{text:?}");
    }
}
