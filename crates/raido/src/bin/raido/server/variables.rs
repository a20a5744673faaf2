//! The server's named values.

use std::collections::{HashMap, HashSet};

use raido::{Composite, Error};

/// One that a call has consumed has no value, and can only be freed.
#[derive(Default)]
pub struct Variables(HashMap<String, Option<Composite>>);

fn missing(name: &str, exists: bool) -> Error {
    Error::Usage(match exists {
        true => format!("the variable `{name}` has been consumed by a call, and can only be freed"),
        false => format!("there is no variable `{name}`"),
    })
}

impl Variables {
    pub fn get(&self, name: &str) -> Result<&Composite, Error> {
        let slot = self.0.get(name);
        slot.and_then(Option::as_ref).ok_or_else(|| missing(name, slot.is_some()))
    }

    pub fn get_mut(&mut self, name: &str) -> Result<&mut Composite, Error> {
        self.0.get_mut(name).ok_or_else(|| missing(name, false))?.as_mut().ok_or_else(|| missing(name, true))
    }

    pub fn get_all(&self, names: &[&str]) -> Result<Vec<Composite>, Error> {
        names.iter().map(|name| self.get(name).cloned()).collect()
    }

    pub fn check_new(&self, names: &[&str]) -> Result<(), Error> {
        let mut seen = HashSet::new();
        match names.iter().find(|&&name| self.0.contains_key(name) || !seen.insert(name)) {
            Some(name) => Err(Error::Usage(format!("the variable `{name}` already exists"))),
            None => Ok(()),
        }
    }

    /// Defines all of them or none.
    pub fn define(&mut self, names: &[&str], values: Vec<Composite>) -> Result<(), Error> {
        self.check_new(names)?;
        if names.len() != values.len() {
            return Err(Error::Usage(format!("there are {} values, but {} names for them", values.len(), names.len())));
        }
        self.0.extend(names.iter().zip(values).map(|(&name, value)| (name.to_owned(), Some(value))));
        Ok(())
    }

    pub fn consume(&mut self, name: &str) {
        self.0.insert(name.to_owned(), None);
    }

    /// Frees all of them or none.
    pub fn free(&mut self, names: &[&str]) -> Result<(), Error> {
        if let Some(name) = names.iter().find(|&&name| !self.0.contains_key(name)) {
            return Err(missing(name, false));
        }
        names.iter().for_each(|&name| drop(self.0.remove(name)));
        Ok(())
    }

    pub fn rename(&mut self, old: &str, new: &str) -> Result<(), Error> {
        self.define(&[new], self.get_all(&[old])?)?;
        self.free(&[old])
    }
}
