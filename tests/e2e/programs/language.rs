#[inline(always)]
fn opaque<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

trait Work {
    fn work(&self) -> u64;
}

impl Work for [u64; 2] {
    #[inline(never)]
    fn work(&self) -> u64 {
        let mut sum = self[0];
        for i in 0..self[1] {
            sum = opaque(sum ^ i);
        }
        sum
    }
}

#[inline(never)]
fn run<T: Work>(job: T) -> u64 {
    opaque(job.work())
}

fn main() {
    opaque(run(opaque([1, 200_000_000])));
}
