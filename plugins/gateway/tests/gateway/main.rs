//! The gateway between a scripted site and a player, through real sockets and files.

mod caching;
mod guards;
mod hosting;
mod joining;
mod layouts;
mod live;
mod player;
mod recovery;
mod relaying;
mod rig;
mod site;
