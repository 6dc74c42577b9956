//! The arbiter on its own. Real Pi is in `__test__`; here an hour takes no time and every order of events is cheap.

mod audit;
mod collisions;
mod sequences;
mod world;
