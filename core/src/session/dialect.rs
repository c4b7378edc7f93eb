//! What this end adds to the plain protocol.

use crate::extension::{Extension, Extensions};
use crate::fields::{FEATURES, names};
use crate::message::{Layouts, Message};
use crate::protocol::{RESOLVE_SLOTS, action};
use anyhow::{Context, Result};

/// What this end adds to the plain protocol, from config and from extensions.
#[derive(Clone, Default)]
pub struct Dialect {
    /// More fields for the watchdog's hello.
    pub hello: Message,
    /// More features for the hello and the welcome to list.
    pub features: Vec<String>,
    /// Subprotocols that come before v3, and differ from it in that the watchdog sends in the negotiated format too.
    pub subprotocols: Vec<String>,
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
        let mut layouts = self.layouts_of_link(!self.subprotocols.is_empty())?;
        let mut extensions = self.extensions.0.iter();
        extensions.try_for_each(|(name, it)| it.layouts(&mut layouts).with_context(|| format!("the extension {name}")))
    }

    /// Whether both ends of a link with `subprotocol` send in the negotiated format.
    pub(super) fn is_symmetric(&self, subprotocol: &str) -> bool {
        self.subprotocols.iter().any(|name| name == subprotocol)
    }

    /// The layouts of a link, before extensions add theirs.
    pub(super) fn layouts_of_link(&self, is_symmetric: bool) -> Result<Layouts> {
        let mut layouts = self.layouts.clone();
        if is_symmetric && layouts.get(action::RESOLVE).is_none() {
            layouts.add(action::RESOLVE, &RESOLVE_SLOTS)?;
        }
        Ok(layouts)
    }

    pub(super) fn extend_hello(&self, hello: &mut Message) {
        let features = self.with_features(Vec::new(), |extension| extension.needs_hello());
        if !features.is_empty() {
            hello.set(FEATURES.name, features);
        }
        hello.fill_from(&self.hello);
        self.extensions.0.iter().for_each(|(_, extension)| extension.hello(hello));
    }

    pub(super) fn extend_welcome(&self, welcome: &mut Message, features: Vec<String>) {
        welcome.set(FEATURES.name, self.with_features(features, |_| true));
        self.extensions.0.iter().for_each(|(_, extension)| extension.welcome(welcome));
    }

    /// `features`, then the extensions that `is_listed` picks, then the features from config.
    fn with_features(&self, mut features: Vec<String>, is_listed: impl Fn(&dyn Extension) -> bool) -> Vec<String> {
        let listed = self.extensions.0.iter().filter(|(_, it)| it.is_negotiated() && is_listed(&**it));
        features.extend(listed.map(|&(name, _)| name.into()).chain(self.features.iter().cloned()));
        features
    }

    /// In the order of the welcome, so that both ends add slots in the same order whatever their configs say.
    pub(super) fn agree(&self, hello: &Message, welcome: &Message) -> Agreed {
        let announced = names(FEATURES.get(hello));
        let offered = names(FEATURES.get(welcome));
        let place = |list: &[String], name: &str| list.iter().position(|feature| feature == name);
        let mut agreed: Agreed = (self.extensions.0.iter())
            .filter(|(name, it)| {
                !it.is_negotiated()
                    || place(&offered, name).is_some() && (!it.needs_hello() || place(&announced, name).is_some())
            })
            .map(|(name, prototype)| (*name, prototype.for_link()))
            .collect();
        agreed.sort_by_key(|(name, _)| place(&offered, name));
        agreed
    }
}
