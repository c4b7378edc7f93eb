//! The VRChat integration for meshdog.
