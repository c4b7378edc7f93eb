//! Resolves video pages to playable URLs for VRChat and other players.
