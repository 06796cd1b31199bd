//! The effects of a run's states, in the one order in which every worker applies them.

use std::ops::Range;

use crate::job::Effect;

#[derive(Default)]
pub struct EffectLog(Vec<Effect>);

impl EffectLog {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, range: Range<usize>) -> Option<&[Effect]> {
        self.0.get(range)
    }

    /// Adds the effects of a state that had `seen` so many. It must not undo those that came while it ran.
    pub fn append(&mut self, seen: usize, effects: Vec<Effect>) {
        let end = self.0.len();
        for effect in effects {
            let mut missed = self.0[seen..end].iter();
            match effect {
                Effect::GrainsDetected(_) if missed.any(|it| matches!(it, Effect::Grains(_))) => {}
                Effect::ModulesExamined(_) if missed.any(|it| matches!(it, Effect::ReloadModules)) => {}
                Effect::Grains(_) => {
                    let set: Vec<_> =
                        missed.filter(|it| matches!(it, Effect::Grain { .. })).cloned().collect();
                    self.0.push(effect);
                    self.0.extend(set);
                }
                _ => self.0.push(effect),
            }
        }
    }

    /// What a nested run leaves to the function that started it. The pillar and the accumulators are its own.
    pub fn into_inherited(mut self) -> Vec<Effect> {
        use Effect::{Grain, Grains, ReloadModules, Variable};
        self.0.retain(|it| matches!(it, Variable { .. } | Grain { .. } | Grains(_) | ReloadModules));
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::Opaque;

    #[test]
    fn a_slow_state_undoes_nothing_that_came_while_it_ran() {
        let mut log = EffectLog::default();
        log.append(0, vec![Effect::Grain { key: "role".into(), value: None }, Effect::ReloadModules]);
        log.append(
            0,
            vec![Effect::Grains(Box::default()), Effect::ModulesExamined(Opaque::new(&()).unwrap())],
        );
        assert!(matches!(log.0[2..], [Effect::Grains(_), Effect::Grain { .. }]));
    }
}
