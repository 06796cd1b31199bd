use super::*;
use crate::job::remote::Portion;

#[test]
fn a_share_is_rounded_down_to_no_less_than_one_host() {
    let of = |text: &str, total| text.parse::<Portion>().map(|portion| portion.of(total)).ok();
    assert_eq!(
        [of("25%", 10), of("1%", 10), of("100%", 7), of("3", 2), of("0", 9)],
        [2, 1, 7, 3, 1].map(Some)
    );
    assert_eq!([of("101%", 1), of("-1", 1), of("nan%", 1), of("", 1)], [None; 4]);
}

#[test]
fn no_order_of_ends_breaks_the_window_the_pause_or_the_limit_of_failures() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (hosts, batch, limit) = (random.usize(0..20), random.usize(1..6), random.usize(1..30));
        let pause = Duration::from_secs(random.u64(0..3));
        let pace = Pace {
            batch: Some(Portion::Count(batch)),
            batch_wait: pause,
            max_failures: Some(Portion::Count(limit)),
            ..Pace::default()
        };
        let mut rollout = Rollout::new(hosts, &pace, Some(4));
        let (mut now, mut started, mut failures) = (Duration::ZERO, 0, 0);
        let mut ends: Vec<Duration> = Vec::new();
        while !rollout.is_over() {
            while let Some(host) = rollout.next(now) {
                assert_eq!(host, started, "seed {seed}");
                started += 1;
                let rested = ends.iter().filter(|&&end| end + pause <= now).count();
                assert!(started - rested <= batch.min(4) && failures < limit, "seed {seed}");
            }
            if started > ends.len() && (rollout.due().is_none() || random.bool()) {
                let has_failed = random.u8(0..4) == 0;
                failures += usize::from(has_failed);
                ends.push(now);
                rollout.note_end(has_failed, now);
            } else {
                now = rollout.due().expect("a rollout that waits for no host has a time");
            }
        }
        assert_eq!(started, ends.len(), "seed {seed}");
        assert!(started == hosts || failures >= limit, "seed {seed}");
    }
}
