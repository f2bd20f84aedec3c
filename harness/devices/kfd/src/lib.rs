//! A virtual `/dev/kfd` and its render nodes, on which AMD's real ROCr and HIP run.
