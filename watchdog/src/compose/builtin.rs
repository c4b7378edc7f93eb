//! The plugins that come with meshdog. They register just as an outside crate's do.

use meshdog_core::Registry;

pub fn register(registry: &mut Registry) {
    meshdog_codec_json::register(registry);
    meshdog_codec_msgpack::register(registry);
    meshdog_codec_cbor::register(registry);
    #[cfg(feature = "wasm")]
    meshdog_codec_wasm::register(registry);

    meshdog_transport_websocket::register(registry);
    meshdog_transport_stream::register(registry);
    meshdog_transport_embedded::register(registry);

    meshdog_cache_local::register(registry);
    #[cfg(feature = "redis")]
    meshdog_cache_redis::register(registry);

    meshdog_core::layers::register(registry);
    meshdog_core::video::register(registry);
    meshdog_layers::register(registry);
    meshdog_faults::register(registry);
    meshdog_extensions::register(registry);

    meshdog_engine_direct::register(registry);
    meshdog_engine_ytdlp::register(registry);
    meshdog_replay::register(registry);
    meshdog_gateway::register(registry);
    meshdog_vrchat::register(registry);

    #[cfg(feature = "script")]
    meshdog_script::register(registry);
}
