//! Feeds inputs to a parser that may crash or hang. Each such input is reported, and the rest go through.

use std::time::Duration;

use saltern_worker::{BuildError, Pool, Scope, Worker};

struct Parser {
    separator: char,
}

impl Worker for Parser {
    type Context = char;
    type Job = String;
    type Output = i64;

    fn build(separator: char) -> Result<Self, BuildError> {
        Ok(Self { separator })
    }

    fn run(&mut self, line: String, _: &Scope<Self>) -> i64 {
        let field = |text: &str| match text {
            "abort" => std::process::abort(),
            "spin" => loop {
                std::hint::spin_loop();
            },
            number => number.parse::<i64>().expect("a number"),
        };
        line.split(self.separator).map(field).sum()
    }
}

fn main() -> Result<(), BuildError> {
    saltern_worker::enter::<Parser>();

    let pool = Pool::<Parser>::builder().workers(2).grace(Duration::ZERO).start(&',')?;
    let lines = ["1,2,3", "4,abort", "spin", "five", "6,7"].map(String::from);
    let jobs = lines.each_ref().map(|line| pool.job(line).deadline(Duration::from_millis(200)).submit());
    for (line, job) in lines.iter().zip(jobs) {
        match job.wait() {
            Ok(sum) => println!("{line}: {sum}"),
            Err(error) => println!("{line}: {error}"),
        }
    }
    Ok(())
}
