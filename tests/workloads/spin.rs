#[inline(always)]
fn mix(state: u64) -> u64 {
    state.wrapping_mul(6364136223846793005).rotate_left(13) ^ 1 // line:mix
}

#[inline(never)]
fn churn(rounds: u64) -> u64 {
    let mut state = rounds;
    for _ in 0..rounds {
        state = mix(mix(mix(state))); // line:call
    }
    state
}

fn main() {
    println!("{}", churn(100_000_000 * std::env::args().count() as u64));
}
