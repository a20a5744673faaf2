//! Convolutions through the driver's library, where it has one.

use raido_ir::ScalarType;

use crate::driver::Place;
use crate::{Cells, Device, Result};

/// One of the three arrays of a convolution. The other two give the result, or the adjoint for an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tensor {
    /// `[samples, channels, space...]`.
    Input,
    /// `[outputs, channels, window...]`.
    Weights,
    /// `[samples, outputs, windows...]`.
    Output,
}

/// A convolution of row-major floats, padded with zeros, whose weights are not reversed.
#[derive(Clone, Debug)]
pub struct Convolution {
    pub elem: ScalarType,
    /// Those of the input, the weights and the output.
    pub shapes: [Vec<usize>; 3],
    pub stride: Vec<usize>,
    pub pad: Vec<usize>,
    pub wanted: Tensor,
}

impl Convolution {
    /// The arrays that are given, in the order that [`Device::convolve`] takes them.
    pub fn given(&self) -> [Tensor; 2] {
        match self.wanted {
            Tensor::Output => [Tensor::Input, Tensor::Weights],
            Tensor::Input => [Tensor::Weights, Tensor::Output],
            Tensor::Weights => [Tensor::Input, Tensor::Output],
        }
    }

    fn bytes(&self, tensor: Tensor) -> usize {
        self.shapes[tensor as usize].iter().fold(self.elem.bytes(), |bytes, &extent| bytes.saturating_mul(extent))
    }
}

impl Device {
    /// Whether [`Self::convolve`] has a library, which this loads.
    pub fn can_convolve(self) -> Result<bool> {
        self.driver()?.can_convolve()
    }

    /// The wanted array, or `None` if there is no library or it does not take this convolution. Each given array
    /// starts at the first of its cells: it panics if they are too few, or another device's.
    pub fn convolve(self, convolution: &Convolution, given: [&Cells; 2]) -> Result<Option<Cells>> {
        let place = |cells: &Cells, tensor: Tensor| -> Result<Place> {
            assert!(cells.device() == self, "a convolution's arrays are on its device");
            Ok(cells.memory(tensor == convolution.wanted)?.place(0, convolution.bytes(tensor)))
        };
        let [first, second] = convolution.given();
        let result = Cells::blank(self, convolution.bytes(convolution.wanted));
        let places = [place(given[0], first)?, place(given[1], second)?, place(&result, convolution.wanted)?];
        // SAFETY: each place is followed by the whole of its array.
        let is_done = unsafe { self.driver()?.convolve(self, convolution, places) }?;
        self.counters().library_calls.add(is_done.into());
        Ok(is_done.then_some(result))
    }
}
