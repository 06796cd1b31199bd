//! The few needs that are given must order the very states that all pairs would.

use std::collections::HashMap;

use super::files::Files;
use super::resources::{Resources, Use};

/// What each of at most 64 states waits for, however indirectly, as a set of bits.
#[derive(Default, Debug, PartialEq)]
struct Closure(Vec<u64>);

impl Closure {
    fn add(&mut self, needs: impl IntoIterator<Item = usize>) {
        self.0.push(needs.into_iter().fold(0, |all, need| all | (1 << need) | self.0[need]));
    }
}

#[test]
fn paths_order_the_states_that_clash_and_no_others() {
    const PATHS: [&str; 9] = ["/", "/a", "/a/b", "/a/b/c", "/a/d", "/ab", "/e/f", "packages", "service/x"];
    let clash = |a: &Use, b: &Use| {
        (a.changes || b.changes) && (a.path.starts_with(&b.path) || b.path.starts_with(&a.path))
    };
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut resources, mut serial) = (Resources::default(), Vec::<(usize, Vec<Use>)>::new());
        let (mut given, mut expected) = (Closure::default(), Closure::default());
        for place in 0..30 {
            let uses: Vec<Use> = (0..random.usize(1..4))
                .map(|_| Use {
                    path: PATHS[random.usize(..PATHS.len())].into(),
                    changes: random.u8(..4) == 0,
                })
                .collect();
            given.add(resources.before(&uses));
            let clashing =
                serial.iter().filter(|(_, its)| its.iter().any(|a| uses.iter().any(|b| clash(a, b))));
            expected.add(clashing.map(|&(earlier, _)| earlier));
            if random.u8(..5) > 0 {
                resources.note(&uses, place);
                serial.push((place, uses));
            }
        }
        assert_eq!(given, expected, "seed {seed}");
    }
}

#[test]
fn includes_order_states_however_they_interleave_and_even_in_a_cycle() {
    const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut includes: HashMap<String, Vec<String>> = HashMap::new();
        for _ in 0..random.usize(..12) {
            let [includer, included] = [(); 2].map(|()| NAMES[random.usize(..8)].to_owned());
            includes.entry(includer).or_default().push(included);
        }
        let (mut files, mut serial) = (Files::new(&includes), Vec::new());
        let (mut given, mut expected) = (Closure::default(), Closure::default());
        for place in 0..30 {
            // The last two files have no states.
            let sls = NAMES[random.usize(..6)];
            let (mut reached, mut unseen) = (Vec::new(), vec![sls]);
            while let Some(name) = unseen.pop() {
                if !reached.contains(&name) {
                    reached.push(name);
                    unseen.extend(includes.get(name).into_iter().flatten().map(String::as_str));
                }
            }
            given.add(files.before(sls));
            expected.add(serial.iter().filter(|(_, its)| reached.contains(its)).map(|&(earlier, _)| earlier));
            if random.u8(..5) > 0 {
                files.note(sls, place);
                serial.push((place, sls));
            }
        }
        assert_eq!(given, expected, "seed {seed}");
    }
}

#[test]
fn a_chain_of_includes_gives_each_state_one_need() {
    let names: Vec<String> = (0..1000).map(|number| format!("f{number}")).collect();
    let includes = names.windows(2).map(|pair| (pair[1].clone(), vec![pair[0].clone()])).collect();
    let mut files = Files::new(&includes);
    for (place, sls) in names.iter().enumerate() {
        assert_eq!(files.before(sls), Vec::from_iter(place.checked_sub(1)));
        files.note(sls, place);
    }
}

#[test]
fn the_users_of_one_folder_have_few_needs_each() {
    for changes_folder in [true, false] {
        let mut resources = Resources::default();
        for place in 0..1000 {
            let uses = [match place % 10 {
                8 => Use { path: "/srv".into(), changes: changes_folder },
                9 => Use { path: "/srv".into(), changes: false },
                _ => Use { path: format!("/srv/{place}").into(), changes: true },
            }];
            assert!(resources.before(&uses).count() <= 10, "state {place}");
            resources.note(&uses, place);
        }
    }
}
