"""Every configuration of a small model, with its probability."""

import numpy as np


def every_configuration(hamiltonian):
    return of_network(*hamiltonian.network())


def of_network(ends, couplings, fields):
    """Spins ±1 by configuration and site, their probabilities, and log Z."""
    spins = (1 - 2 * (np.arange(2 ** len(fields))[:, None] >> np.arange(len(fields)) & 1)).astype(np.int8)
    logs = spins @ fields + (spins[:, ends[:, 0]] * spins[:, ends[:, 1]]) @ couplings
    log_partition = np.logaddexp.reduce(logs)
    return spins, np.exp(logs - log_partition), log_partition
