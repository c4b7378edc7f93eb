//! Wire formats for meshdog, loaded from WebAssembly modules.
