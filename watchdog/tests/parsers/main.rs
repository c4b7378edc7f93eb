//! Each parser on seeded mutations of valid input. `fuzz/` runs the same checks with coverage to guide it.

mod checks;

use fastrand::Rng;

#[test]
fn no_input_breaks_a_parser() {
    for parser in checks::PARSERS {
        let mut random = Rng::with_seed(1);
        for _ in 0..3000 {
            let mut input = random.choice(parser.samples).unwrap().to_vec();
            (0..random.u8(..4)).for_each(|_| mutate(&mut input, &mut random));
            let survives = std::panic::catch_unwind(|| (parser.check)(&input)).is_ok();
            assert!(survives, "{} fails on {}", parser.name, input.escape_ascii());
        }
    }
}

fn mutate(input: &mut Vec<u8>, random: &mut Rng) {
    let start = random.usize(..=input.len());
    let range = start..random.usize(start..=input.len().min(start + 8));
    let replacement = match random.u8(..4) {
        0 => Vec::new(),
        1 => input[range.clone()].repeat(random.usize(2..100)),
        2 => vec![random.choice(&input[..]).copied().unwrap_or(0)],
        _ => vec![random.u8(..)],
    };
    input.splice(range, replacement);
}
