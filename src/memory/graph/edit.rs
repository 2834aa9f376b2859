//! Changing a graph's edges, removing its nodes, and cloning it.

use super::node::CAPTURED;
use super::plan::{Content, Plan};
use super::{Graph, Node, NodeKind};
use crate::driver::output;
use crate::sys::{CUgraphNode, Handle};
use crate::{Error, Result};

impl Graph {
    /// Makes `to` wait for `from`. An edge that is there already stays, and one that would close a cycle
    /// is refused. Existing executables do not change.
    #[doc(alias = "cuGraphAddDependencies")]
    pub fn add_edge(&mut self, from: Node, to: Node) -> Result<()> {
        self.plan.step(to)?;
        if self.plan.find(from)?.is_none() {
            // Each step follows all captured nodes.
            return Ok(());
        }
        if self.plan.up_to(&[from.position])[to.position] {
            return Err(Error::invalid(
                "the edge would close a cycle, as its start already follows its end; nodes that share \
                 written bytes run in the order in which they were added",
            ));
        }
        self.connect(from.position, to.position)
    }

    /// Removes the edge from `from` to `to`. It is refused if two nodes would then race on the same
    /// bytes, and in a graph that allocates.
    #[doc(alias = "cuGraphRemoveDependencies")]
    pub fn remove_edge(&mut self, from: Node, to: Node) -> Result<()> {
        self.plan.step(from)?;
        let Ok(place) = self.plan.step(to)?.after.binary_search(&from.position) else {
            return Err(Error::invalid(
                "there is no such edge; `Graph::edges` lists them",
            ));
        };
        self.check_can_shrink()?;
        if self.plan.relies_on_edge(from.position, to.position) {
            return Err(Error::invalid(
                "without the edge, two nodes would race on the same bytes; change their work first",
            ));
        }
        if self.plan.steps[to.position].after.len() == 1 {
            self.follow_captured(to.position)?;
        }
        // SAFETY: both nodes are this graph's.
        (self.template).edit(|driver, graph| unsafe {
            driver.graph_remove_dependencies(graph, &from.as_raw(), &to.as_raw(), 1)
        })?;
        self.plan.steps[to.position].after.remove(place);
        Ok(())
    }

    /// Removes `node`, and lets go of its memory. What followed it now follows what it followed.
    ///
    /// It gives [`InUse`](crate::ErrorKind::InUse) while an executable of the graph lives. It is refused for a
    /// conditional node, and in a graph that allocates.
    #[doc(alias = "cuGraphDestroyNode")]
    pub fn remove(&mut self, node: Node) -> Result<()> {
        self.plan.step(node)?;
        self.sole_handle()?;
        self.destroy_step(node)
    }

    /// No executable may have `node`, which is a step of this graph.
    pub(super) fn destroy_step(&mut self, node: Node) -> Result<()> {
        let step = &self.plan.steps[node.position];
        if step.kind == NodeKind::Conditional {
            return Err(Error::invalid(
                "a conditional node cannot be removed; build a new graph",
            ));
        }
        self.check_can_shrink()?;
        let (earlier, steps) = (step.after.clone(), self.plan.steps.iter().enumerate());
        let later = Vec::from_iter(
            steps
                .filter(|(_, it)| it.after.contains(&node.position))
                .map(|(at, _)| at),
        );
        for &to in &later {
            earlier
                .iter()
                .try_for_each(|&from| self.connect(from, to))?;
            if self.plan.steps[to].after.len() == 1 {
                self.follow_captured(to)?;
            }
        }
        // SAFETY: the node is this graph's, and nothing will name it to the driver again.
        (self.template).edit(|driver, _| unsafe { driver.graph_destroy_node(node.as_raw()) })?;
        (later.iter()).for_each(|&to| {
            self.plan.steps[to]
                .after
                .retain(|&from| from != node.position)
        });
        let step = &mut self.plan.steps[node.position];
        (step.is_removed, step.kind, step.after) = (true, NodeKind::Empty, Vec::new());
        step.content = Content::default();
        Ok(())
    }

    /// A graph with the same work, which keeps the same memory and closures, and is changed by itself.
    /// It is refused for a graph with allocation nodes or conditions.
    #[doc(alias = "cuGraphClone")]
    pub fn try_clone(&self) -> Result<Self> {
        let originals = self.nodes()?;
        let (handle, found) = self.copy(|driver, copy| {
            let find = |it: &Node| {
                // SAFETY: the node is of the copy's original, and the call writes one handle.
                output(|found| unsafe { driver.graph_node_find_in_clone(found, it.as_raw(), copy) })
            };
            originals.iter().map(find).collect::<Result<Vec<_>>>()
        })?;
        let mut clone = Self::with(handle, None);
        *clone.plan = Plan {
            id: clone.plan.id,
            ..(*self.plan).clone()
        };
        for (original, raw) in originals.into_iter().zip(found.into_iter().map(Handle)) {
            if original.position != CAPTURED {
                clone.plan.steps[original.position].raw = raw;
            }
            clone.counterparts.insert(
                original,
                Node {
                    graph: clone.plan.id,
                    raw,
                    ..original
                },
            );
        }
        Ok(clone)
    }

    /// This graph's node for one of the graph that it was [cloned](Self::try_clone) from.
    #[doc(alias = "cuGraphNodeFindInClone")]
    pub fn counterpart(&self, original: Node) -> Result<Node> {
        let node = self.counterparts.get(&original).ok_or_else(|| {
            Error::invalid("the node was not in a graph when this one was cloned from that")
        })?;
        self.plan.find(*node).map(|_| *node)
    }

    fn check_can_shrink(&self) -> Result<()> {
        match self.plan.allocates() {
            false => Ok(()),
            true => Err(Error::invalid(
                "the driver removes nothing from a graph with allocation nodes; build a new graph",
            )),
        }
    }

    /// Adds an edge that closes no cycle.
    fn connect(&mut self, from: usize, to: usize) -> Result<()> {
        if let Err(place) = self.plan.steps[to].after.binary_search(&from) {
            self.add_raw_edges(&[self.plan.steps[from].raw.get()], to)?;
            self.plan.steps[to].after.insert(place, from);
        }
        Ok(())
    }

    /// Gives a step edges from all captured nodes. Call it before the step loses its last edge from another
    /// step, through which it followed them until now.
    fn follow_captured(&mut self, position: usize) -> Result<()> {
        if !self.plan.steps[position].follows_captured {
            self.add_raw_edges(&self.captured_nodes()?, position)?;
            self.plan.steps[position].follows_captured = true;
        }
        Ok(())
    }

    fn add_raw_edges(&self, from: &[CUgraphNode], to: usize) -> Result<()> {
        if from.is_empty() {
            return Ok(());
        }
        let to = vec![self.plan.steps[to].raw.get(); from.len()];
        // SAFETY: the nodes are this graph's, and both lists have that length.
        (self.template).edit(|driver, graph| unsafe {
            driver.graph_add_dependencies(graph, from.as_ptr(), to.as_ptr(), from.len())
        })
    }
}
