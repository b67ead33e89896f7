use std::hint::black_box;

trait Work {
    fn work(&self) -> u64;
}

impl Work for [u64; 2] {
    #[inline(never)]
    fn work(&self) -> u64 {
        let mut sum = self[0];
        for i in 0..self[1] {
            sum = black_box(sum ^ i);
        }
        sum
    }
}

#[inline(never)]
fn run<T: Work>(job: T) {
    black_box(job.work());
}

fn main() {
    run(black_box([1, 200_000_000]));
}
