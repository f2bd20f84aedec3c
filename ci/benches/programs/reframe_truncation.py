"""Forty runs of the truncation program as ReFrame tests. LAUNCHER holds the command line that starts two ranks."""

import os

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import parameter, sanity_function


@rfm.simple_test
class Truncation(rfm.RunOnlyRegressionTest):
    repeat = parameter(range(40))
    valid_systems = ["*"]
    valid_prog_environs = ["*"]
    sourcesdir = None
    executable = os.environ["LAUNCHER"]
    executable_opts = [os.environ["PROGRAM"], "50"]

    @sanity_function
    def is_reported(self) -> object:
        return sn.assert_found("MPI_ERR_TRUNCATE", self.stdout)
