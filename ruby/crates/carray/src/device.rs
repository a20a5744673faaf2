//! Where an array lives, and moving it to a GPU or back.

use magnus::RClass;
use raido_ruby_base::{device, methods};

use crate::{FACE, wrap};

pub(crate) fn define(class: RClass) {
    methods!(FACE, class, { "device" => device::of_array, "to_device" => |call| device::move_array(call, wrap) });
}
