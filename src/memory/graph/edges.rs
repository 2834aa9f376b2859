//! Which of a plan's steps follows which, and whether that orders all their conflicts.

use super::plan::{Content, Holds, Plan};
use super::{Node, NodeKind};
use crate::{Error, Result};

/// Marks `start` and all that `next` leads to from there, unless it is marked already.
fn spread<'a>(marked: &mut [bool], start: &[usize], next: impl Fn(usize) -> &'a [usize]) {
    let mut open = start.to_vec();
    while let Some(position) = open.pop() {
        if !std::mem::replace(&mut marked[position], true) {
            open.extend(next(position));
        }
    }
}

impl Plan {
    /// For each step, whether it is among `last` or comes before one of them.
    pub(super) fn up_to(&self, last: &[usize]) -> Vec<bool> {
        let mut marked = vec![false; self.steps.len()];
        spread(&mut marked, last, |position| &self.steps[position].after);
        marked
    }

    /// For each step, whether it is `first` or follows that.
    fn onward_from(&self, first: usize) -> Vec<bool> {
        let (mut marked, mut successors) = (
            vec![false; self.steps.len()],
            vec![Vec::new(); self.steps.len()],
        );
        for (position, step) in self.steps.iter().enumerate() {
            step.after
                .iter()
                .for_each(|&before| successors[before].push(position));
        }
        spread(&mut marked, &[first], |position| &successors[position]);
        marked
    }

    /// `after`, and as few more of the steps before `position` as order `holds` after its conflicts.
    pub(super) fn dependencies(
        &self,
        position: usize,
        mut after: Vec<usize>,
        holds: &Holds,
    ) -> Vec<usize> {
        let mut reached = self.up_to(&after);
        for (earlier, step) in self.steps[..position].iter().enumerate().rev() {
            if !reached[earlier] && step.conflicts(holds) {
                after.push(earlier);
                spread(&mut reached, &[earlier], |position| {
                    &self.steps[position].after
                });
            }
        }
        after.sort_unstable();
        after.dedup();
        after
    }

    /// Checks that `node` can do work of `kind` with `content`, and needs no new edge for it.
    pub(super) fn check_change(&self, node: Node, kind: NodeKind, content: &Content) -> Result<()> {
        let (step, position) = (self.step(node)?, node.position);
        if step.kind != kind {
            return Err(Error::invalid(format_args!(
                "a node of kind {:?} cannot become one of kind {kind:?} (work on no elements is Empty); build a new graph",
                step.kind
            )));
        }
        let (old, new) = (step.content.options, content.options);
        if kind == NodeKind::Conditional
            || (old.cluster, old.is_cooperative) != (new.cluster, new.is_cooperative)
        {
            return Err(Error::invalid(
                "a node keeps its condition and bodies, its clusters, and whether it is cooperative; build a new graph",
            ));
        }
        let follows = self.onward_from(position);
        let mut later = self.steps.iter().zip(follows).skip(position + 1);
        if self.dependencies(position, step.after.clone(), &content.holds) != step.after
            || later.any(|(step, follows)| !follows && step.conflicts(&content.holds))
        {
            return Err(Error::invalid(
                "the new work would race with another node on the same bytes; give the node that was added \
                 later an edge from the other",
            ));
        }
        Ok(())
    }

    /// Whether two steps that conflict have no path between them but through the edge `from`, `to`.
    pub(super) fn relies_on_edge(&mut self, from: usize, to: usize) -> bool {
        let (before, whole) = (self.up_to(&[to]), self.steps[to].after.clone());
        self.steps[to].after.retain(|&earlier| earlier != from);
        let still = self.up_to(&[to]);
        let lost = Vec::from_iter((0..self.steps.len()).filter(|&it| before[it] && !still[it]));
        let races = |later: usize| {
            let holds = &self.steps[later].content.holds;
            let rivals = Vec::from_iter(lost.iter().filter(|&&it| self.steps[it].conflicts(holds)));
            !rivals.is_empty() && {
                let reached = self.up_to(&[later]);
                rivals.into_iter().any(|&rival| !reached[rival])
            }
        };
        let mut affected = self.onward_from(to).into_iter().enumerate();
        let relies = affected.any(|(later, follows)| follows && races(later));
        self.steps[to].after = whole;
        relies
    }
}
