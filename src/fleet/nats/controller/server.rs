//! What a controller does for no job of its own: it answers for the tree, and listens to events.

use std::sync::{Arc, Once};

use futures_util::{StreamExt, stream};
use lang::error::Result;

use super::{Broker, Post, desk};
use crate::config::Opts;
use crate::fleet::nats::link::Absence;
use crate::fleet::nats::message::{Happening, purpose};
use crate::fleet::nats::parcel::Assembler;
use crate::fleet::nats::subject::{self, Address};
use crate::fleet::{Fleet, Office};
use crate::job::remote::Route;

const LARGEST_EVENT: usize = 16 << 20;

/// Answers the questions that are for no one controller. It keeps nothing that another would miss.
pub struct Server(Arc<Post>);

impl Server {
    /// It goes on in the background, whether or not the broker can be reached yet.
    pub fn start(office: Office) -> Result<Self> {
        let post = Post::open(&office.opts, Absence::KeepTrying)?;
        let way = Box::new(Broker { post: post.clone(), desk: Once::new() });
        let fleet = Fleet::new(Arc::new(office), way, Route::Broker, "");
        let done = post.link.client.queue_subscribe(subject::from_all("done.*"), "serve".into());
        post.link.wait(done).into_iter().for_each(|done| post.link.spawn(post.clone().clear_away(done)));
        post.link.spawn(desk::attend(post.clone(), fleet, true));
        let (streams, replicas) = (post.streams.clone(), post.replicas);
        post.link.spawn(async move {
            streams.0.until_up().await;
            if let Err(error) = streams.create(replicas).await {
                tracing::warn!("{error}");
            }
            tracing::info!("serving the fleet");
        });
        Ok(Self(post))
    }

    /// Hosts that it has left waiting ask again.
    pub fn stop(self) {
        self.0.link.flush();
    }
}

impl Broker {
    /// Passes on what happens, with the host that says so, until `hear` returns false.
    pub fn listen(opts: &Opts, mut hear: impl FnMut(Option<&str>, Happening) -> bool) -> Result<()> {
        let post = Post::open(opts, Absence::Fail)?;
        let (link, mut parts) = (&post.link, Assembler::new(LARGEST_EVENT));
        let [hosts, controllers] =
            [subject::from_all("event"), "saltern.event".into()].map(|it| link.wait(link.listen(it)));
        let mut all = stream::select(controllers?, hosts?);
        // The broker answers in order, so it has the subscriptions by then.
        link.wait(post.read_roll())?;
        tracing::info!("listening to the fleet's events");
        while let Some(message) = link.wait(all.next()) {
            let Some(sealed) = parts.add(&message.subject, &message.payload) else { continue };
            let address = Address::of_sender(&message.subject);
            let key = address.as_ref().map_or_else(|| post.secret.clone(), |it| post.secret.for_host(it));
            let host = address.as_ref().map(Address::id);
            match key.open(purpose::EVENT, &sealed) {
                Ok(Happening::Sent { .. }) if host.is_some() => {}
                Ok(happening) => {
                    if !hear(host.as_deref(), happening) {
                        break;
                    }
                }
                Err(error) => tracing::warn!("cannot read an event of {}: {error}", host.unwrap_or_default()),
            }
        }
        Ok(())
    }
}
