"""Display names of the measures, and captions of the figures."""

MEASURE_TITLES = {
    "accuracy": "accuracy",
    "open_accuracy": "open accuracy",
    "class_accuracy": "mean per-class accuracy",
    "h_score": "H-score",
    "auroc": "AUROC",
    "confidence": "mean confidence",
    "claim_error": "claim error",
    "confident_errors": "confident errors",
}
# Each figure's group, title and caption, in the order of the page.
FIGURE_CAPTIONS = {
    "accuracy": (
        "Accuracy",
        "Accuracy by pair",
        "Mean over the trials; a whisker is one standard deviation.",
    ),
    "curves": (
        "Accuracy",
        "Learning curves",
        "Accuracy on the whole target as withheld labels are revealed for suggested or randomly drawn "
        "samples. Mean over the trials.",
    ),
    "sweep": (
        "Accuracy",
        "Accuracy against the swept settings",
        "Mean over pairs, trials and any other swept setting.",
    ),
    "confusion": (
        "Accuracy",
        "Confusion matrices",
        "Rows are true classes and columns are guesses, so dark cells off the diagonal are errors. Of "
        "many classes, only those of the most frequent errors are shown.",
    ),
    "calibration": (
        "Accuracy",
        "Accuracy against confidence",
        "On the dotted line, confidence equals accuracy; below it, a method is overconfident. The "
        "error is the mean gap. All pairs and trials together.",
    ),
    "qds": (
        "Domain shift",
        "QDS",
        "How alike the dictionaries at the two ends of the path are, on equal draws from the domains and "
        "averaged over both directions. Higher means less shift; ± is the standard error over the draws.",
    ),
    "features": (
        "Domain shift",
        "Features before and after adaptation",
        "Samples of the first pair on their two main axes, by domain above and by class below (the target's "
        "predicted class, where it has no label). Adaptation should mix the domains and keep the classes "
        "apart.",
    ),
    "keypoints": (
        "Features",
        "Keypoints",
        "A circle for each keypoint, as wide as its scale. An image with few circles has a nearly empty "
        "histogram.",
    ),
    "words": (
        "Features",
        "Word usage",
        "Each domain's mean histogram, with the words in the order of their use in the first domain. Gaps "
        "between the lines are domain shift.",
    ),
    "dictionary": (
        "Dictionaries",
        "K-SVD error",
        "The source's reconstruction error, relative to its size. It should level off; if not, raise "
        "max_iter.",
    ),
    "path": (
        "Dictionaries",
        "Residue and step size along the path",
        "The target's mean residue under each dictionary, from the source's at step 0 (Figure 6 of Ni et "
        "al.), and the size of the step that follows. The path ends when the step is small.",
    ),
    "atoms": (
        "Dictionaries",
        "Atoms along the path",
        "The atoms that moved most, from the source's dictionary on the left to the target's on the right.",
    ),
    "synthesis": (
        "Dictionaries",
        "Images carried along the path",
        "The first image of each strip is real. The rest are its sparse code under each dictionary on the "
        "way to the other domain (Figures 3 and 4 of Ni et al.).",
    ),
    "violations": (
        "Metrics",
        "Constraint violation",
        "The largest violation as the solver goes, in the first trial. It should fall to the tolerance.",
    ),
    "distances": (
        "Metrics",
        "Distances across the domains",
        "From target samples that the metric did not learn from to source samples. A good metric moves "
        "same-class pairs to the left of the rest.",
    ),
    "retrieval": (
        "Metrics",
        "Nearest source images",
        "A target image, then its five nearest labelled source images before and after learning the metric "
        "(Figure 5 of Saenko et al.). Green frames have its class. The queries are drawn at random.",
    ),
}
