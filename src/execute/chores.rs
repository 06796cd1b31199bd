//! The work that a supervisor has done for its own sake, mostly as the controller of other machines.

use lang::error::Result;
use lang::map;
use lang::value::{Map, Value};

use crate::function::Cx;
use crate::grains::Grains;
use crate::job::remote::{Chore, Target};
use crate::tree::fileserver::{self, Layer, Roots};
use crate::tree::render::{self, Source};
use crate::tree::{extensions, pillar, sdb, target};

pub fn run(cx: &Cx, chore: Chore) -> Result<Value> {
    match chore {
        Chore::Environments => {
            let lists = [fileserver::file_environments(cx)?, extensions::usual_environments(cx)];
            Ok(lists.into_iter().map(Value::from).collect())
        }
        Chore::Layers(saltenv) => {
            let roots = Roots::files(cx, &saltenv);
            roots.expect_sound().map(|()| roots.layers().iter().map(Layer::describe).collect())
        }
        Chore::Grains => Ok(cx.grains()?.all().into()),
        Chore::Pillar { grains, inline } => pillar::compile(&as_host(cx, grains), &inline).map(Value::from),
        Chore::Match { target, hosts } => {
            let mut meant = Vec::new();
            for (id, grains) in hosts {
                if means(cx, &target, &id, grains)? {
                    meant.push(id);
                }
            }
            Ok(meant.into())
        }
        Chore::Render(path) => {
            let source = Source::read(Roots::files(cx, cx.saltenv()), None, &path)?;
            let cx = cx.with(|frame| frame.pillar = Some(Map::new()));
            let mut data = render::data(&cx, &source, &Map::new())?;
            sdb::resolve_within(&cx, &mut data).map(|()| data)
        }
    }
}

fn as_host(cx: &Cx, grains: Map) -> Cx {
    cx.with(|frame| frame.grains = Some(Grains::reported(grains)))
}

/// The host's pillar is rendered only if the target asks about it.
fn means(cx: &Cx, Target { kind, expression, delimiter }: &Target, id: &str, grains: Map) -> Result<bool> {
    let host = cx.runtime.derive(&as_host(cx, grains), map! { "id" => id }, Map::new())?;
    target::Matcher { cx: &host, id, delimiter }.matches(kind, &expression.into())
}
