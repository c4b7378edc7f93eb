//! What this end adds to the plain protocol.

use crate::extension::{Extension, Extensions};
use crate::fields::{FEATURES, names};
use crate::message::{Layouts, Message};
use anyhow::{Context, Result};

/// What this end adds to the plain protocol, from config and from extensions.
#[derive(Clone, Default)]
pub struct Dialect {
    /// More fields for the watchdog's hello.
    pub hello: Message,
    /// More features for the hello and the welcome to list.
    pub features: Vec<String>,
    /// The layouts of every link, before extensions add theirs.
    pub layouts: Layouts,
    /// The extensions on offer.
    pub extensions: Extensions,
}

/// The extensions that are switched on for one link.
pub(super) type Agreed = Vec<(&'static str, Box<dyn Extension>)>;

impl Dialect {
    /// Checks that the layouts of all extensions fit together, so that no link finds out later.
    pub fn check(&self) -> Result<()> {
        let mut layouts = self.layouts.clone();
        let mut extensions = self.extensions.0.iter();
        extensions.try_for_each(|(name, it)| it.layouts(&mut layouts).with_context(|| format!("the extension {name}")))
    }

    pub(super) fn extend_hello(&self, hello: &mut Message) {
        let announced = self.extensions.0.iter().filter(|(_, extension)| extension.needs_hello());
        let features: Vec<_> =
            announced.map(|&(name, _)| name).chain(self.features.iter().map(String::as_str)).collect();
        if !features.is_empty() {
            hello.set(FEATURES.name, features);
        }
        hello.fill_from(&self.hello);
        self.extensions.0.iter().for_each(|(_, extension)| extension.hello(hello));
    }

    pub(super) fn extend_welcome(&self, welcome: &mut Message, mut features: Vec<String>) {
        features.extend(self.extensions.0.iter().map(|&(name, _)| name.into()).chain(self.features.iter().cloned()));
        welcome.set(FEATURES.name, features);
        self.extensions.0.iter().for_each(|(_, extension)| extension.welcome(welcome));
    }

    /// In the order of the welcome, so that both ends add slots in the same order whatever their configs say.
    pub(super) fn agree(&self, hello: &Message, welcome: &Message) -> Agreed {
        let announced = names(FEATURES.get(hello));
        let offered = names(FEATURES.get(welcome));
        let place = |list: &[String], name: &str| list.iter().position(|feature| feature == name);
        let mut agreed: Agreed = (self.extensions.0.iter())
            .filter(|(name, it)| {
                place(&offered, name).is_some() && (!it.needs_hello() || place(&announced, name).is_some())
            })
            .map(|(name, prototype)| (*name, prototype.for_link()))
            .collect();
        agreed.sort_by_key(|(name, _)| place(&offered, name));
        agreed
    }
}
