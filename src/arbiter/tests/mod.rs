//! The arbiter on its own. Real Pi is in `__test__`; here an hour takes no time and every order of events is cheap.

mod audit;
mod branch;
mod census;
mod collisions;
mod host;
mod pi;
mod sequences;
mod tables;
mod world;
