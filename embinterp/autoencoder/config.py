"""Every hyperparameter of the autoencoder. `scripts/benchmarks/fixed_splits.py --ablation` varies them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class AutoencoderConfig:
    """Hyperparameters, in the order of the stages that `docs/embinterp/method.md` describes."""

    # Preprocessing: weights above this multiple of the median grow only logarithmically.
    max_linear_weight: float = 100.0

    # Initial clusters: an edge has the weight `dissimilar_edge_weight + max(cosine of its inputs, 0)`.
    dissimilar_edge_weight: float = 0.2
    nodes_per_cluster: int = 50
    # Dendrogram heights must rise by this ratio around a cut to overrule modularity; a lattice has 1.8.
    min_gap_ratio: float = 2.8
    # Cuts of a random graph keep about 1.15 <sqrt(k)> / <k> more edges than expected, for degrees k.
    null_excess_factor: float = 1.35
    # Smaller components share dimensions.
    min_component_size: int = 5

    # Community layer.
    nodes_per_prototype: int = 100
    reliable_kappa: float = 0.3
    top_k: int = 8
    logit_scale: float = 12.0
    community_steps: tuple[int, int] = (30, 80)
    community_batch_size: int = 16_384
    community_step_budget: float = 1.5  # the learning rate times the number of steps

    # Calibration. A pair holds the values where second choices are noise, and where they predict links.
    temperatures: tuple[float, float] = (2.5, 10.0)
    low_temperature: float = 1.5  # with several scales, or for communities that a gap separates
    membership_cutoff: float = 0.02
    volume_exponent: float = 0.25
    degree_exponent: float = 0.14
    background: float = 0.7
    multiscale_background: float = 1.1

    # The edge loss, in the ReLU layer and in a rotation.
    batch_size: int = 3000
    orthogonality_weight: float = 1.0
    coverage_weight: float = 1.0

    # ReLU layer.
    relu_steps: int = 80
    relu_learning_rate: float = 0.02
    max_active_units: int = 20
    relu_cutoff: float = 0.05
    coarse_amplitude: float = 0.3
    fine_amplitudes: tuple[float, float] = (0.25, 1.0)
    coarse_edge_weight: float = 4.0
    min_member_logit: float = 0.8
    hinge_weight: float = 12.0
    input_weight: float = 3.0
    decoder_ridge: float = 2e-3
    sparsity_weight: float = 0.12

    # Rotation. The mask's temperature is relative to the mean product per dimension.
    rotation_steps: int = 200
    rotation_learning_rate: float = 0.04
    rotation_mask_temperature: float = 0.18
    named_score_weight: float = 0.36
