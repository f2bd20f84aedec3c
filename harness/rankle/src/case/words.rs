//! The words in which a case speaks of a run.

rankle_protocol::named_enum! {
    /// What the stack did, worst first.
    ///
    /// ```
    /// use rankle::Outcome;
    ///
    /// assert_eq!(Outcome::Reported.min(Outcome::Hang), "hang".parse()?);
    /// # Ok::<(), rankle::Error>(())
    /// ```
    pub enum Outcome as "outcome" {
        /// It delivered wrong data, or wrote where it must not.
        Corruption = "corruption",
        /// Every live rank waited, and none got anywhere.
        Hang = "hang",
        /// A rank died without the stack's raising an error.
        Crash = "crash",
        /// What it holds grew, and went on growing.
        Leak = "leak",
        /// An invalid use fired, and it said nothing.
        Unnoticed = "unnoticed",
        /// It raised an error, even if it then aborted.
        Reported = "reported",
        /// None of these.
        Clean = "clean",
    }
}

rankle_protocol::named_enum! {
    /// What a result ran on.
    pub enum Evidence as "evidence" {
        /// No device was involved.
        Cpu = "cpu",
        /// The real library on a virtual device.
        Virtual = "virtual",
        /// Real devices.
        Hardware = "hardware",
    }
}
