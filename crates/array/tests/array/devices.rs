//! Arrays on an OpenCL device: where results live, what is launched and moved, and that both sides stay coherent.
//!
//! With `RAIDO_DEVICE` set, every other test checks a device's answers too.

use std::sync::{Mutex, MutexGuard, PoisonError};

use raido_array::{Array, DType, Device, ErrorKind, Expr, Over, Sorting, Value, device_named, s, with_device};

/// The device, with a turn that keeps the other tests here from moving its counts.
fn opencl() -> Option<(Option<Device>, MutexGuard<'static, ()>)> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    device_named("opencl").inspect_err(|cause| eprintln!("skipped: {cause}")).ok().map(|device| (device, turn))
}

fn cells(array: &Array) -> Vec<f64> {
    array.to_vec().unwrap()
}

#[test]
fn results_follow_their_operands_and_otherwise_the_default() {
    let Some((device, _turn)) = opencl() else { return };
    let here = with_device(None, || Array::from([3.0, 1.0, 2.0]));
    let there = here.to_device(device).unwrap();
    assert!(there.to_device(device).unwrap().shares_storage(&there) && !there.shares_storage(&here));
    let homes = |array: &Array| {
        let results = [
            (array + &here).eval(),
            Array::concatenate([&here, array], 0),
            array.median(0),
            array.slice(s![1..]),
            array.lazy().gt(1.5).nonzero(),
        ];
        results.map(|result| result.unwrap().device())
    };
    for default in [None, device] {
        with_device(default, || {
            assert_eq!((homes(&here), homes(&there)), ([None; 5], [device; 5]));
            let new = [Array::zeros(DType::F64, [3]).unwrap(), Array::from([1.0])];
            assert_eq!(new.map(|array| array.device()), [default; 2]);
        });
    }
    assert!((&there * 2).explain().unwrap().contains("loop on opencl:0: "));
    assert_eq!(((&there * 2).device(), (&here * 2).device()), (device, None));
    assert_eq!(cells(&(&there + &here).to_device(None).unwrap()), [6.0, 2.0, 4.0]);
}

#[test]
fn a_formula_is_one_launch_and_only_a_read_waits() {
    let Some((Some(device), _turn)) = opencl() else { return };
    let x = Array::from_vec((0..3000).map(f64::from).collect(), [50, 60]).unwrap().to_device(Some(device)).unwrap();
    let before = device.counts();
    let y = (x.flip(0).unwrap() * 2.0 + x.slice(s![0]).unwrap()).eval().unwrap();
    y.update(|old| old - 1.0).unwrap();
    assert_eq!((device.counts() - before).launches, 2);
    let total = y.sum(..).eval().unwrap();
    let counts = device.counts() - before;
    assert_eq!((counts.uploads, counts.downloads, counts.status_reads), (0, 0, 0));

    assert_eq!(total.item::<f64>().unwrap(), 2999.0 * 3000.0 + 50.0 * 1770.0 - 3000.0);
    assert_eq!(y.get([0, 1]).unwrap(), Value::Float(2.0 * 2941.0));
    assert_eq!((device.counts() - before).downloaded_bytes, 16);
}

#[test]
fn a_total_takes_one_launch_and_is_used_where_it_lies() {
    let Some((Some(device), _turn)) = opencl() else { return };
    let x = Array::from([1.0, 2.0, 6.0]).to_device(Some(device)).unwrap();
    let before = device.counts();
    let mean = x.mean(..).eval().unwrap();
    let half = (&mean / 2.0).eval().unwrap();
    x.update(|old| old - &half).unwrap();
    let counts = device.counts() - before;
    assert_eq!((counts.launches, counts.uploads, counts.downloads), (3, 0, 0));
    assert_eq!(cells(&x), [-0.5, 0.5, 4.5]);
}

#[test]
fn the_last_of_many_values_for_a_cell_stays_without_the_host() {
    let Some((Some(device), _turn)) = opencl() else { return };
    let work = |device| {
        with_device(device, || {
            let (table, rows) = (Array::zeros(DType::F64, [9, 3])?, (Expr::positions([700]) * 5 % 7).eval()?);
            table.take(rows, 0)?.assign(Expr::positions([700, 3])).map(|()| table)
        })
    };
    let (before, found) = (device.counts(), work(Some(device)).unwrap());
    assert_eq!((device.counts() - before).downloaded_bytes, 0);
    assert_eq!(cells(&found), cells(&work(None).unwrap()));
}

#[test]
fn writes_on_either_side_are_seen_on_the_other() {
    let Some((device, _turn)) = opencl() else { return };
    let x = Array::from([1.0, 2.0, 3.0, 4.0]).to_device(device).unwrap();
    let (tail, double) = (x.slice(s![2..]).unwrap(), || x.update(|old| old * 2.0).unwrap());
    double();
    tail.with_cells_mut(|cells: &mut [f64]| cells[0] += 0.5).unwrap();
    double();
    x.set([0], -1.0).unwrap();
    double();
    assert_eq!((cells(&tail), x.get([0]).unwrap()), (vec![26.0, 32.0], Value::Float(-2.0)));

    // The later of two values for one cell stays.
    x.take(Array::from([1, 1]), 0).unwrap().assign(Array::from([5.0, 7.0])).unwrap();
    tail.set([1], Value::Masked).unwrap();
    double();
    let expected = [Some(-4.0), Some(14.0), Some(52.0), None];
    assert_eq!(x.to_device(None).unwrap().to_options::<f64>().unwrap(), expected);
    let nested = x.with_bytes(|_, _| x.assign(0.0)).unwrap();
    assert_eq!(nested.unwrap_err().kind(), ErrorKind::Busy);
}

#[test]
fn a_failed_check_has_the_cpus_kind_and_changes_nothing() {
    let Some((device, _turn)) = opencl() else { return };
    let x = Array::from([6, 0, 3]).to_device(device).unwrap();
    let error = x.update(|old| Expr::from(12).floor_div(old)).unwrap_err();
    assert_eq!((error.kind(), x.to_vec::<i32>().unwrap()), (ErrorKind::ZeroDivisor, vec![6, 0, 3]));
    assert_eq!(device_named("opencl:99").unwrap_err().kind(), ErrorKind::Device);
}

#[test]
fn scans_sorts_products_and_counts_stay_on_the_device() {
    let Some((Some(device), _turn)) = opencl() else { return };
    let values = (0..40 * 33).map(|at| if at % 97 == 5 { f32::NAN } else { (at * 37 % 11 - 5) as f32 });
    let here = with_device(None, || Array::from_vec(values.collect(), [40, 33]).unwrap());
    let work = |x: &Array| {
        let whole = x.masked_invalid().filled(-0.0).eval().unwrap();
        whole.take(whole.gt(4).nonzero().unwrap() % 33, 1).unwrap().slice(s![0]).unwrap().assign(1.0).unwrap();
        let results = [
            whole.select(whole.lt(0)),
            x.cumsum(Over::axes(0).skip_nan()).eval(),
            x.sort(Sorting::along(..).descending()),
            x.masked_where(x.eq(2)).argsort(Sorting::along(0).masked_first()),
            whole.transpose().unwrap().matmul(&whole),
            whole.abs().cast(DType::I32).bincount_weighted(&whole, 0),
        ];
        results.map(Result::unwrap)
    };
    let (there, before) = (here.to_device(Some(device)).unwrap(), device.counts());
    let found = work(&there);
    assert!((device.counts() - before).downloaded_bytes < 100, "{:?}", device.counts() - before);
    for (found, expected) in found.iter().zip(work(&here)) {
        assert_eq!(format!("{:?}", found.to_values().unwrap()), format!("{:?}", expected.to_values().unwrap()));
    }
}
