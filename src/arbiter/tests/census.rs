//! Which variants the sequences have reached. The lists come from the enums, so a new variant is missed until generated.

use crate::arbiter::attempt::{Phase, Waiter};
use crate::arbiter::job::State;
use crate::arbiter::writer::Writer;
use crate::protocol::*;
use crate::reasons::Outcome;
use std::any::type_name;
use std::collections::HashSet;
use strum::VariantNames;

#[derive(Default)]
pub struct Census(HashSet<(&'static str, &'static str)>);

impl Census {
    pub fn count<T>(&mut self, value: &T)
    where
        for<'a> &'a T: Into<&'static str>,
    {
        self.count_name::<T>(value.into());
    }

    pub fn count_name<T>(&mut self, variant: &'static str) {
        self.0.insert((type_name::<T>(), variant));
    }

    pub fn absorb(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    fn missing_of<T: VariantNames>(&self) -> Vec<String> {
        let unseen = T::VARIANTS.iter().filter(|variant| !self.0.contains(&(type_name::<T>(), variant)));
        unseen.map(|variant| format!("{}::{variant}", type_name::<T>())).collect()
    }

    pub fn missing(&self) -> Vec<String> {
        macro_rules! all {
            ($($kind:ty),*) => { [$(self.missing_of::<$kind>()),*].concat() };
        }
        let told = all!(Event, Ending, SummaryEnding, CompactionEnding, Cause, Offer, RowKind, Revision, ReasoningRule);
        [told, all!(Phase, Waiter, State, Writer, Handover, Outcome, Trigger, Verdict, Action)].concat()
    }
}
