//! Finding and opening devices, and launching kernels on one.

use std::fmt;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use raido_gpu::KERNEL_NAME;

use crate::counters::{Counters, Counts};
use crate::cuda::{self, Cuda};
use crate::driver::{Dispatch, Driver, Handle};
use crate::execute::Status;
use crate::memory::Pool;
use crate::opencl::{self, OpenCl};
use crate::{Api, Error, Properties, Result, fork, lock};

/// The most groups in one launch, which is CUDA's limit.
const MOST_GROUPS: usize = i32::MAX as usize;

/// A GPU, or whatever else a driver offers as one. It stays open until the process ends, and any thread may use it.
///
/// Its work is queued and done in order. Only a read, an upload and [`Device::synchronise`] wait for that.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static Opened);

pub(crate) struct Opened {
    properties: Properties,
    driver: Box<dyn Driver>,
    pub pool: Mutex<Pool>,
    /// Those that no call is using.
    pub statuses: Mutex<Vec<Status>>,
    retired: Mutex<Vec<Retired>>,
    counters: Counters,
}

/// What has been dropped, and waits for the next call that may use the driver.
///
/// A destructor may not. It can run while its thread ends, after the driver's state for that thread is gone.
pub(crate) enum Retired {
    Kernel(Handle),
    Memory(Handle),
}

impl Api {
    /// Its devices, of which there is at least one: otherwise the error says what is missing.
    pub fn devices(self) -> Result<&'static [Properties]> {
        static FOUND: [OnceLock<Result<Vec<Properties>>>; 2] = [const { OnceLock::new() }; 2];
        fork::watch();
        fork::check()?;
        let found = FOUND[self as usize].get_or_init(|| match self {
            Self::Cuda => cuda::list(),
            Self::OpenCl => opencl::list(),
        });
        found.as_deref().map_err(Error::clone)
    }
}

/// The first of `candidates` whose name contains `wanted`, or for `#k` the one at that place.
fn pick<T: Copy>(kind: &str, candidates: &[(&str, T)], wanted: &str) -> Result<T> {
    let found = match wanted.strip_prefix('#').and_then(|place| place.parse::<usize>().ok()) {
        Some(place) => candidates.get(place),
        None => candidates.iter().find(|(name, _)| name.contains(wanted)),
    };
    found.map(|&(_, found)| found).ok_or_else(|| {
        let names: Vec<_> = candidates.iter().zip(0..).map(|((name, _), place)| format!("#{place} {name}")).collect();
        Error::Missing(format!("there is no {kind} `{wanted}`; there is {}", names.join(", ")))
    })
}

impl Device {
    /// The first device that fits. `platform` and `device` are each a part of a name, or `#k` for the k-th from zero.
    pub fn find(api: Api, platform: Option<&str>, device: Option<&str>) -> Result<Self> {
        let mut devices: Vec<_> = api.devices()?.iter().map(|found| (found.name.as_str(), found)).collect();
        if let Some(wanted) = platform {
            let mut platforms = Vec::new();
            for entry in devices.iter().map(|(_, found)| (found.platform.as_str(), found.platform.as_str())) {
                if !platforms.contains(&entry) {
                    platforms.push(entry);
                }
            }
            let platform = pick("platform", &platforms, wanted)?;
            devices.retain(|(_, found)| found.platform == platform);
        }
        Self::open(pick(&format!("{} device", api.name()), &devices, device.unwrap_or_default())?)
    }

    /// `cuda` or `opencl`, and perhaps a device's number, as in `cuda:1`.
    pub fn named(name: &str) -> Result<Self> {
        let (api, number) = name.split_once(':').unwrap_or((name, "0"));
        match (Api::from_name(api), number.parse::<usize>()) {
            (Some(api), Ok(number)) => Self::find(api, None, Some(&format!("#{number}"))),
            _ => {
                Err(Error::Setting(format!("`{name}` is no device: the names are cpu, cuda, opencl, cuda:1 and so on")))
            }
        }
    }

    fn open(properties: &Properties) -> Result<Self> {
        static OPENED: Mutex<Vec<Device>> = Mutex::new(Vec::new());
        let mut opened = lock(&OPENED);
        if let Some(&device) = opened.iter().find(|device| device.properties() == properties) {
            return Ok(device);
        }
        let driver: Box<dyn Driver> = match properties.api {
            Api::Cuda => Box::new(Cuda::open(properties)?),
            Api::OpenCl => Box::new(OpenCl::open(properties)?),
        };
        let pool = Mutex::new(Pool::new(properties.memory_bytes));
        let counters = Counters::default();
        let properties = properties.clone();
        let (statuses, retired) = Default::default();
        let device = Self(Box::leak(Box::new(Opened { properties, driver, pool, statuses, retired, counters })));
        opened.push(device);
        Ok(device)
    }

    pub fn properties(self) -> &'static Properties {
        &self.0.properties
    }

    pub fn counts(self) -> Counts {
        self.0.counters.read()
    }

    /// Waits for all the work that has been queued.
    pub fn synchronise(self) -> Result<()> {
        self.release_retired()?;
        self.driver()?.synchronise()
    }

    /// Takes over the only holder's handle.
    pub(crate) fn retire(self, handle: Retired) {
        if fork::check().is_ok() {
            lock(&self.0.retired).push(handle);
        }
    }

    pub(crate) fn release_retired(self) -> Result<()> {
        let driver = self.driver()?;
        let retired = std::mem::take(&mut *lock(&self.0.retired));
        // SAFETY: nothing else has these handles.
        retired.into_iter().try_for_each(|handle| unsafe {
            match handle {
                Retired::Kernel(kernel) => driver.unload(kernel),
                Retired::Memory(memory) => driver.free(memory),
            }
        })
    }

    /// What `work` gives, and how long the device takes over what it queues. CUDA measures that with events.
    pub fn time<T>(self, work: impl FnOnce() -> T) -> Result<(T, Duration)> {
        let (mut work, mut outcome) = (Some(work), None);
        let took = self.driver()?.time(&mut || outcome = work.take().map(|work| work()))?;
        Ok((outcome.expect("a driver runs the work once"), took))
    }

    /// Compiles a kernel in this device's dialect, unless the disk cache has it.
    pub(crate) fn build(self, source: &str, options: &[String]) -> Result<Kernel> {
        self.release_retired()?;
        let handle = self.driver()?.build(source, options)?;
        self.0.counters.kernels_built.add(1);
        Ok(Kernel { device: self, handle })
    }

    /// What the host spends on one launch through the driver alone, as the mean of `count` of an empty kernel.
    pub fn bare_launch_time(self, count: u32) -> Result<Duration> {
        let source = match self.properties().api {
            Api::Cuda => format!("extern \"C\" __global__ void {KERNEL_NAME}(unsigned long long word) {{}}"),
            Api::OpenCl => format!("kernel void {KERNEL_NAME}(ulong word, local int *shared) {{}}"),
        };
        let kernel = self.build(&source, &[])?;
        let dispatch = Dispatch { groups: 1, group_size: 32, shared_bytes: 4, memories: &[], words: &[0] };
        // SAFETY: those are the kernel's parameters, and it touches no memory.
        let launch = || unsafe { kernel.launch(&dispatch) };
        launch().and_then(|()| self.synchronise())?;
        let start = Instant::now();
        (0..count).try_for_each(|_| launch())?;
        Ok(start.elapsed() / count.max(1))
    }

    #[inline]
    pub(crate) fn driver(self) -> Result<&'static dyn Driver> {
        fork::check().map(|()| &*self.0.driver)
    }

    #[inline]
    pub(crate) fn counters(self) -> &'static Counters {
        &self.0.counters
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

/// The name that [`Device::named`] takes.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0.properties.api.name(), self.0.properties.number)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.0.properties.name)
    }
}

/// A kernel that is ready to be launched.
pub(crate) struct Kernel {
    device: Device,
    handle: Handle,
}

impl Kernel {
    /// Queues the kernel, unless there are no groups.
    ///
    /// # Safety
    /// The arguments have the kernel's types, any memory among them is its device's, and it stays within that.
    #[inline]
    pub unsafe fn launch(&self, dispatch: &Dispatch) -> Result<()> {
        match dispatch.groups {
            0 => Ok(()),
            1..=MOST_GROUPS => {
                self.device.counters().launches.add(1);
                // SAFETY: the kernel is alive, and the caller vouches for the rest.
                unsafe { self.device.driver()?.launch(self.handle, dispatch) }
            }
            groups => Err(Error::Driver(format!("a kernel has at most {MOST_GROUPS} groups, not {groups}"))),
        }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.device.retire(Retired::Kernel(self.handle));
    }
}
