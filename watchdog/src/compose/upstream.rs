//! A watchdog's routes, and the links beneath them.

use super::setup::{Protocol, Setup};
use meshdog_core::config::{Digest, Files};
use meshdog_core::instances::Instances;
use meshdog_core::registry::Kind;
use meshdog_core::router::{Router, Sessions};
use meshdog_core::session::watchdog::Upstream;
use meshdog_core::{Cache, Context, Dialler, Endpoint, Result, Transports};
use std::sync::Arc;

/// The parts of every link that outlive a reload.
pub struct LinkParts {
    /// The transport that the embedded node listens on.
    pub embedded: Transports,
    pub welcomes: Arc<dyn Cache>,
}

/// A list of nodes, and the key that it comes from.
pub type UrlList<'a> = (&'a str, &'a [Endpoint]);

/// The lists of the config, of which the first is the usual one.
pub fn url_lists(setup: &Setup) -> Result<Vec<UrlList<'_>>> {
    let config = &setup.config;
    let of_rules = config.rules.all().iter().filter_map(|rule| Some(("rules", rule.upstream.as_deref()?)));
    let lists = Vec::from_iter([("upstream.urls", &*config.upstream.urls)].into_iter().chain(of_rules));
    match config.upstream.tokens.keys().find(|url| !lists.iter().any(|(_, urls)| urls.contains(url))) {
        Some(stray) => {
            Err(setup.mistake("upstream.tokens", format!("{stray} is not among upstream.urls, or a rule's")))
        }
        None => Ok(lists),
    }
}

/// A route for each of `lists`. One that an earlier config had, with all that its links depend on, keeps its link.
pub fn router(
    setup: &Setup,
    lists: &[UrlList],
    parts: &LinkParts,
    protocol: &Protocol,
    context: &Context,
) -> Result<Router> {
    let Setup { config, registry } = setup;
    let mut transports = parts.embedded.clone();
    for (key, urls) in lists {
        transports = transports.or(registry.transports(key, urls, context)?);
    }
    let upstream = Upstream {
        urls: Vec::new(),
        tokens: config.upstream.tokens.clone(),
        heartbeat: config.upstream.heartbeat,
        dialect: protocol.dialect.clone(),
        formats: registry.pick_formats(
            "upstream.accept_formats",
            &config.upstream.accept_formats,
            &protocol.formats,
        )?,
        welcomes: parts.welcomes.clone(),
        upgrader: registry.link_layers("layers.link", &config.layers.link, context)?,
        transports,
        context: context.clone(),
    };
    let (plugin, layer) = registry.last_layer("layers.request", &config.layers.request, context)?.unzip();

    let keys = ["upstream.accept_formats".into(), "upstream.heartbeat".into()].into_iter();
    let keys = keys.chain(plugin.map(|plugin| plugin.key()));
    let digest = registry.digest_options(setup.handshake_digest(), &[Kind::Transport]);
    let digest = keys.fold(digest, |digest, key| digest.with_key(registry.settings(), &key, Files::All));
    let with_url = |digest: Digest, url: &Endpoint| {
        digest.with(url.url().as_str()).with(config.upstream.tokens.get(url).map_or("", |token| token.expose()))
    };
    Router::new(&Vec::from_iter(lists.iter().map(|&(_, urls)| urls)), |urls| {
        context.shared::<Instances>().keep(urls.iter().fold(digest.clone(), with_url).finish(), || {
            let dialler = Dialler::new(Upstream { urls: urls.into(), ..upstream.clone() });
            Ok(Sessions::new(dialler.map_err(|error| setup.mistake("upstream.tokens", error))?, layer.clone()))
        })
    })
}
