//! NumPy's `.npy` files.

use std::path::PathBuf;

use magnus::{RClass, TryConvert};
use raido::Array;
use raido_ruby_base::{Object, methods, nil, run};

use crate::results::{FACE, Wrapper};

pub fn define(native: RClass) {
    methods!(FACE, native, {
        "load_npy" => |call| {
            let (call, [class]) = call.keywords(["as"])?;
            let path = PathBuf::try_convert(call.exactly::<1>()?[0])?;
            Wrapper::choose(class, &[])?.wrap(run(usize::MAX, || Array::load_npy(path)?.contiguous())?.into())
        },
        "save_npy" => |call| {
            let [path, array] = call.exactly()?;
            let (path, array) = (PathBuf::try_convert(path)?, Object::required(array)?.array()?);
            run(usize::MAX, || array.save_npy(path)).and(Ok(nil()))
        },
    });
}
