//! Turns Raido's IR into threaded, vectorised C.
