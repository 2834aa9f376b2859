//! Fills of one and two dimensions.

use super::stream::LEGACY;
use crate::sim::prelude::*;

pub(crate) struct Fill {
    region: Region,
    rows: Rows,
    /// The value, repeated to four bytes.
    pattern: [u8; 4],
}

impl Operation for Fill {
    fn name(&self) -> &'static str {
        "a fill"
    }

    fn accesses(&self) -> Vec<Access> {
        self.region.row_accesses(self.rows, true)
    }

    fn remapped(&self, state: &State) -> Option<Arc<dyn Operation>> {
        Some(Arc::new(Self {
            region: self.region.remapped(state),
            ..*self
        }))
    }

    fn run(&self, call: &mut Call<'_>, point: &Point) -> Progress {
        let allocation = self.region.allocation();
        if !call.is_attached_for(allocation, point.stamp.stream) {
            let detail = format!(
                "a fill writes the memory at {:#x}, which is attached to the host or to another stream",
                allocation.address
            );
            call.report(FaultKind::IllegalAccess, detail);
            call.lose_context(point.context, CUDA_ERROR_ILLEGAL_ADDRESS);
            return Progress::Done;
        }
        for index in 0..self.rows.count {
            for span in &self.region.slice(self.rows.row(index)).spans {
                // The pattern follows the address; a registered range may start at any offset from it.
                let mut pattern = self.pattern;
                pattern
                    .rotate_left((span.address() as usize).wrapping_sub(span.extent().start) % 4);
                span.allocation.backing.fill(span.extent(), pattern);
            }
        }
        Progress::Done
    }
}

impl State {
    /// Checks a fill whose `rows` count their width in elements. It is `None` if it is empty.
    pub fn prepare_fill(
        &mut self,
        address: u64,
        mut rows: Rows,
        value: &[u8],
        context: Id,
    ) -> Outcome<Option<Fill>> {
        if rows.width == 0 || rows.count == 0 {
            return Ok(None);
        }
        rows.width = rows
            .width
            .checked_mul(value.len())
            .ok_or(CUDA_ERROR_INVALID_VALUE)?;
        require(address.is_multiple_of(value.len() as u64))?;
        require(
            rows.count == 1 || rows.pitch >= rows.width && rows.pitch.is_multiple_of(value.len()),
        )?;
        let region = self.region(address, rows.bytes()?, "a fill")?;
        require(self.can_reach(&region, context, true))?;
        require(region.spans.len() == 1 || !region.allocation().is_host())?;
        if rows.pitch == rows.width {
            rows = Rows {
                width: region.bytes(),
                pitch: 0,
                count: 1,
            };
        }
        let pattern = std::array::from_fn(|index| value[index % value.len()]);
        Ok(Some(Fill {
            region,
            rows,
            pattern,
        }))
    }
}

/// Declares the four fills of one element type.
macro_rules! fills {
    ($type:ty: $line:ident $line_async:ident $plane:ident $plane_async:ident) => {
        pub fn $line(&mut self, address: u64, value: $type, count: usize) -> Outcome {
            self.$plane(address, 0, value, count, 1)
        }

        pub fn $line_async(
            &mut self,
            address: u64,
            value: $type,
            count: usize,
            stream: Id,
        ) -> Outcome {
            self.$plane_async(address, 0, value, count, 1, stream)
        }

        pub fn $plane(
            &mut self,
            address: u64,
            pitch: usize,
            value: $type,
            width: usize,
            height: usize,
        ) -> Outcome {
            self.$plane_async(address, pitch, value, width, height, LEGACY)
        }

        pub fn $plane_async(
            &mut self,
            address: u64,
            pitch: usize,
            value: $type,
            width: usize,
            count: usize,
            stream: Id,
        ) -> Outcome {
            self.fill(
                address,
                Rows {
                    width,
                    pitch,
                    count,
                },
                &value.to_ne_bytes(),
                stream,
            )
        }
    };
}

impl Call<'_> {
    fn fill(&mut self, address: u64, rows: Rows, value: &[u8], stream: Id) -> Outcome {
        let stream = self.stream_for_launch(stream)?;
        let context = self.context_of(stream)?;
        match self.prepare_fill(address, rows, value, context)? {
            Some(fill) => self.submit(stream, Arc::new(fill)).map(drop),
            None => Ok(()),
        }
    }

    fills!(u8: memset_d8 memset_d8_async memset_d2d8 memset_d2d8_async);
    fills!(u16: memset_d16 memset_d16_async memset_d2d16 memset_d2d16_async);
    fills!(u32: memset_d32 memset_d32_async memset_d2d32 memset_d2d32_async);
}
