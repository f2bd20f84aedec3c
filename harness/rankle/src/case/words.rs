//! The outcomes of a run, and the kinds of evidence.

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
        /// The stack delivered wrong data, or wrote where it must not.
        Corruption = "corruption",
        /// Every live rank waited, and none made progress.
        Hang = "hang",
        /// A rank died, and the stack raised no error.
        Crash = "crash",
        /// The use of a resource grew, and kept growing.
        Leak = "leak",
        /// A fault made an invalid use of the stack, and the stack did not report it.
        Unnoticed = "unnoticed",
        /// The stack raised an error, even if it then aborted.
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
