"""Describes the functions of ULFM, the extension by which a program survives the failure of ranks."""

load(":notation.bzl", "functions")

visibility("//pcomm/mpi/...")

FAILURES = functions([
    "Comm_ack_failed(Comm comm, length num_to_ack, int& num_acked)",
    "Comm_agree(Comm comm, int& flag)",
    "Comm_failure_ack(Comm comm)",
    "Comm_failure_get_acked(Comm comm, MPI_Group& failedgrp)",
    "Comm_get_failed(Comm comm, MPI_Group& failedgrp)",
    "Comm_is_revoked(Comm comm, int& flag)",
    "Comm_revoke(Comm comm)",
    "Comm_shrink(Comm comm, MPI_Comm& newcomm)",
], prefix = "MPIX")
