//! The client of Tideline, a replicated timestamp oracle, for Tokio.
//!
//! A [`Client`] is a session. It makes a [`Domain`] for each time domain, marked with a type of
//! your choice, and that makes the handles which take and give its [`Timestamp`]s.
//!
//! | To | Use |
//! |---|---|
//! | connect, with TLS or a login | [`Client::connect`], [`Options`] |
//! | get timestamps | [`Timeline::ts`], [`Timeline::next`], [`Timeline::finalize`] |
//! | read | [`Collections::read`], or under a hold [`Collections::acquire`] |
//! | keep a checkpoint readable | [`Collections::hold`] |
//! | report progress | [`Collections::advance_through`], [`Client::claim`] |
//! | write beside other writers | [`Collections::write`] |
//! | follow frontiers | [`Collections::watch`] |
//! | go from one domain to another | [`Domain::bind`], [`Domain::reclock`] |
//! | define and inspect | [`Client::sql`] |
//!
//! # Failures
//!
//! The client dials its addresses side by side, keeps to one cluster, and renews its lease. When
//! its node fails, it resumes the session on another, with its settings, holds, claims and watches.
//! It then repeats every unanswered call but a claim, a [report from an upper](Report::from) and a
//! statement that may have changed something. [`Code`] says which errors leave a call in doubt.
//!
//! # Deadlines and cancelling
//!
//! Every call has a deadline: 30 s, [`Options::timeout`], or its handle's `with_timeout`. On Linux,
//! deadlines and the lease count the time for which the machine was suspended.
//!
//! Any future may be dropped at any point. The call may have taken effect, but it leaves no hold,
//! no watch, and no write whose timestamp you were not told.
//!
//! A task on the runtime that connected carries the session. While that runtime is blocked the
//! lease is not renewed, so do blocking work under a hold in [`tokio::task::spawn_blocking`].

#![forbid(unsafe_code)]
#![deny(missing_docs)]

/// `Debug` for a type with a marker. Deriving it would ask the same of the marker.
macro_rules! debug_fields {
    ($name:ident: $($field:ident),*) => {
        impl<D> std::fmt::Debug for $name<D> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name))
                    $(.field(stringify!($field), &self.$field))*
                    .finish()
            }
        }
    };
}

mod client;
mod clock;
mod collections;
mod domain;
mod driver;
mod error;
mod link;
mod merge;
mod options;
mod read;
mod rows;
mod scout;
mod session;
mod statement;
mod timeline;
mod timestamp;
mod tls;
mod watch;
mod wire;
mod write;

/// The TLS library, for [`Options::tls_config`].
pub use rustls;

pub use client::Client;
pub use collections::{Collections, Frontier, Report};
pub use domain::Domain;
pub use error::{Code, Error, Result};
pub use options::Options;
pub use read::{Hold, HoldLimits, Read, Snapshot};
pub use rows::{Datum, Rows};
pub use timeline::Timeline;
pub use timestamp::{EpochMillis, Timestamp, Untyped};
pub use watch::{Event, Watch};
pub use write::{Write, WriteState};
