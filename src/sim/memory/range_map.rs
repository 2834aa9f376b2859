//! A [`rangemap::RangeMap`] of byte ranges that also takes empty ranges, on which that one panics.

use crate::sim::prelude::*;

/// Neighbours with equal values are merged.
pub(crate) struct RangeMap<V>(rangemap::RangeMap<usize, V>);

impl<V> Default for RangeMap<V> {
    fn default() -> Self {
        Self(rangemap::RangeMap::new())
    }
}

impl<V: Clone + Eq> RangeMap<V> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Cuts `range` into consecutive parts, each with its value or none.
    pub fn parts(&self, range: Range<usize>) -> Vec<(Range<usize>, Option<V>)> {
        let (mut parts, mut cursor) = (Vec::new(), range.start);
        for (stored, value) in self.0.overlapping(&range) {
            let part = stored.start.max(range.start)..stored.end.min(range.end);
            parts.push((cursor..part.start, None));
            cursor = part.end;
            parts.push((part, Some(value.clone())));
        }
        parts.push((cursor..range.end, None));
        parts.retain(|(part, _)| !part.is_empty());
        parts
    }

    pub fn remove(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.0.remove(range);
        }
    }

    pub fn insert(&mut self, range: Range<usize>, value: V) {
        if !range.is_empty() {
            self.0.insert(range, value);
        }
    }

    /// Changes the value of every part of `range`, starting from the default where it has none.
    pub fn update(&mut self, range: Range<usize>, mut change: impl FnMut(&Range<usize>, &mut V))
    where
        V: Default,
    {
        for (part, value) in self.parts(range) {
            let mut value = value.unwrap_or_default();
            change(&part, &mut value);
            self.insert(part, value);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&V) -> bool) {
        let all = std::mem::take(self).0.into_iter();
        self.0.extend(all.filter(|(_, value)| keep(value)));
    }
}
