//! User objects, which graphs, their executables and their launches keep alive.

use crate::sim::prelude::*;

/// Its destructor runs when the last reference goes, on the thread that causes that.
pub(crate) struct UserObject {
    destroy: unsafe extern "C" fn(*mut c_void),
    data: u64,
}

impl Drop for UserObject {
    fn drop(&mut self) {
        // SAFETY: whoever made the object vouched for one call with this data, which calls no driver.
        unsafe { (self.destroy)(handle(self.data)) };
    }
}

pub(super) type UserObjects = Vec<Arc<UserObject>>;

/// The last operation of a launch.
pub(super) struct LetGo(pub UserObjects);

impl Operation for LetGo {
    fn name(&self) -> &'static str {
        "the end of a launch"
    }

    fn run(&self, call: &mut Call<'_>, point: &Point) -> Progress {
        // A destructor may tell any thread that the launch has finished.
        if self.0.iter().any(|object| Arc::strong_count(object) == 1) {
            call.observe(&point.clock);
        }
        Progress::Done
    }
}

impl State {
    /// Takes `count` of the caller's references.
    fn take_references(&mut self, object: Id, count: c_uint) -> Outcome<UserObjects> {
        let all = &mut self.graphs.references;
        let own = all.get_mut(&object).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let left = own.len().checked_sub(count as usize).filter(|_| count > 0);
        let taken = own.split_off(left.ok_or(CUDA_ERROR_INVALID_VALUE)?);
        all.retain(|_, own| !own.is_empty());
        Ok(taken)
    }
}

impl Call<'_> {
    pub fn user_object_create(
        &mut self,
        out: Pointer<CUuserObject>,
        data: u64,
        destroy: CUhostFn,
        count: c_uint,
        flags: c_uint,
    ) -> Outcome {
        require(count > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)?;
        let (destroy, id) = (destroy.ok_or(CUDA_ERROR_INVALID_VALUE)?, self.new_id());
        out.write(handle(id))?;
        let object = Arc::new(UserObject { destroy, data });
        let references = vec![object; count as usize];
        self.graphs.references.insert(id, references);
        Ok(())
    }

    pub fn user_object_release(&mut self, object: Id, count: c_uint) -> Outcome {
        self.take_references(object, count).map(drop)
    }

    pub fn graph_retain_user_object(
        &mut self,
        graph: Id,
        object: Id,
        count: c_uint,
        flags: c_uint,
    ) -> Outcome {
        self.graphs.get(graph)?;
        require(flags <= CU_GRAPH_USER_OBJECT_MOVE)?;
        let references = match flags {
            CU_GRAPH_USER_OBJECT_MOVE => self.take_references(object, count)?,
            _ => (self.graphs.references.get(&object).cloned()).ok_or(CUDA_ERROR_INVALID_VALUE)?,
        };
        self.graphs
            .objects
            .entry(graph)
            .or_default()
            .extend(references);
        Ok(())
    }
}
