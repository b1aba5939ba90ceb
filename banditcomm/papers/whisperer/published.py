"""The settings and scores that Zhao et al. (AAAI 2025, arXiv 2408.05686) print in Tables 1, 2, 3 and 5."""

from typing import Any, NamedTuple


class Column(NamedTuple):
    env: str
    label: str
    changes: dict[str, Any]  # from the main setting
    scores: tuple[int, ...]  # Remark 7's, for comm, no_comm, fixed, nearest and random


_SYNTHETIC, _SIS, _ARMMAN = (75, 62, 21, 44, -24), (63, 55, 56, 32, 22), (77, 63, 24, 46, -22)

TABLES: dict[str, tuple[str, list[Column]]] = {
    "table1": (
        "Table 1: noise level",
        [
            Column("synthetic", "100%", {}, _SYNTHETIC),
            Column("synthetic", "110%", {"noise_scale": 1.1}, (53, 39, 6, 20, -45)),
            Column("synthetic", "120%", {"noise_scale": 1.2}, (38, 24, 12, 3, -58)),
            Column("sis", "100%", {}, _SIS),
            Column("sis", "110%", {"noise_scale": 1.1}, (55, 45, 42, 22, 13)),
            Column("sis", "120%", {"noise_scale": 1.2}, (51, 42, 46, 23, 9)),
            Column("armman", "100%", {}, _ARMMAN),
            Column("armman", "110%", {"noise_scale": 1.1}, (72, 59, 15, 43, -26)),
            Column("armman", "120%", {"noise_scale": 1.2}, (68, 52, 27, 31, -35)),
        ],
    ),
    "table2": (
        "Table 2: noisy arms",
        [
            Column("synthetic", "15", {"noisy_arms": 15}, (78, 67, 63, 42, -46)),
            Column("synthetic", "16", {"noisy_arms": 16}, (78, 66, 45, 47, -32)),
            Column("synthetic", "17", {}, _SYNTHETIC),
            Column("sis", "22", {"noisy_arms": 22}, (69, 61, 65, 11, -8)),
            Column("sis", "24", {"noisy_arms": 24}, (71, 61, 62, 29, 17)),
            Column("sis", "26", {}, _SIS),
            Column("armman", "34", {"noisy_arms": 34}, (82, 68, 43, 47, -60)),
            Column("armman", "36", {"noisy_arms": 36}, (80, 59, 49, 37, -30)),
            Column("armman", "38", {}, _ARMMAN),
        ],
    ),
    "table3": (
        "Table 3: noise shape",
        [
            Column("synthetic", "Gaussian", {}, _SYNTHETIC),
            Column("synthetic", "uniform", {"noise": "uniform"}, (97, 92, 15, 89, 21)),
            Column("synthetic", "mixture", {"noise": "mixture"}, (79, 71, 16, 62, 1)),
            Column("sis", "Gaussian", {}, _SIS),
            Column("sis", "uniform", {"noise": "uniform"}, (73, 66, 29, 48, 24)),
            Column("sis", "mixture", {"noise": "mixture"}, (56, 47, 27, 20, -1)),
            Column("armman", "Gaussian", {}, _ARMMAN),
            Column("armman", "uniform", {"noise": "uniform"}, (100, 93, 37, 89, 35)),
            Column("armman", "mixture", {"noise": "mixture"}, (80, 75, 35, 72, 28)),
        ],
    ),
    "table5": (
        "Table 5: noise bias",
        [
            Column("synthetic", "0", {}, _SYNTHETIC[:4]),
            Column("synthetic", "0.1", {"noise_bias": 0.1}, (64, 50, 29, 33)),
            Column("synthetic", "0.2", {"noise_bias": 0.2}, (56, 43, 29, 24)),
        ],
    ),
}

# The authors' job script for Synthetic, where the paper says 600 and 200.
JOB_SCRIPT = {"epochs": 901, "comm_start": 300}

# The paper claims robustness to budgets and arm counts without a table, so these settings are ours.
SIZES: list[tuple[str, dict[str, Any]]] = [
    ("synthetic", {"budget": 7}),
    ("synthetic", {"arms": 42}),
    ("sis", {"budget": 8}),
    ("sis", {"arms": 16}),
    ("armman", {"budget": 10}),
    ("armman", {"arms": 24}),
]
