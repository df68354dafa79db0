"""What each check asks, and the advice for each outcome: what was found, what follows for the ranking, what to do."""

QUESTIONS = {
    "validity": "Does this variable answer your question? No statistic can tell, so it has no effect size.",
    "representativeness": "Does the run span the range that was observed? "
    "The effect is the share of observations outside the run's range.",
    "features": "Do simulated data have the bounds, tails and skew of the observations? "
    "The effect is the simulated less the observed share of values in the region where they differ most.",
    "linearity": "Do the observations follow a straight line in the run? "
    "The effect is the share of the residual variance that a bend explains.",
    "independence": "Is each error unrelated to those beside it in time or space? "
    "The effect is the correlation between neighbours.",
    "equal_variance": "Are the errors as large at low values as at high ones? "
    "The effect is the larger over the smaller residual SD in the run's lowest and highest thirds.",
    "normality": "Do the errors follow a normal curve? "
    "The effect is the larger of the skewness and half the excess kurtosis, whatever their sign.",
    "influence": "Does one point steer the fit? The effect is the largest Cook's distance.",
}

VALIDITY_PROMPT = "Say under `validity` why this variable answers your question; if it does not, reframe the question."

UNCHECKED = {
    "unpaired": "Distributions are compared, so there are no residuals to check.",
    "few": "There are too few points to check this.",
    "exact": "The line fits exactly, so there are no residuals to check.",
    "constant": "The run is constant, so this is undefined.",
    "two_values": "The run takes only two values, or has one so extreme that no bend can be fitted.",
    "one_size": "The residuals are all of one size, so there is no change in their spread to test.",
    "no_neighbours": "The points have no order or coordinates that would make some of them neighbours.",
}

REPRESENTATIVENESS = {
    "pass": "The run spans most of the observed range.",
    "warn": "The run never reaches much of the observed range: do not use it for values beyond its own.",
}

# {data} stands for what the observations are compared with.
FEATURES_PASS = "There is no clear sign that {data} differ from the observations in bounds, tails or skew."
FEATURES_WARN = "Compared with the observations, {difference} {data} {region}: {unfit}."
FEATURE_REGIONS = {
    "below_range": "fall below the smallest observation",
    "lower_tail": "lie in the lower tail",
    "lower_half": "lie below the observed median",
    "upper_tail": "lie in the upper tail",
    "above_range": "rise above the largest observation",
}

# For each tested check: pass; warn, as the effect is small; warn, as the evidence is weak; fail.
LINEARITY = (
    "There is no clear sign of a bend.",
    "The relation bends, but too little to matter.",
    "The relation may bend, but there are too few independent points to be sure: plot the residuals.",
    "The relation bends, so do not quote one slope for the whole range: the residual plot shows where the run is too "
    "high or too low. {if_bent}",
)
EQUAL_VARIANCE = (
    "There is no clear sign that the errors grow or shrink along the line.",
    "The spread of the errors changes along the line, but too little to matter.",
    "The spread of the errors may change along the line: prefer the robust intervals.",
    "The spread of the errors changes along the line. {if_unequal} Quote the robust "
    "intervals, or set `variance: fitted` to weight the line.",
)
STILL_UNEQUAL = "The spread of the errors changes along the line even after weighting: quote the robust intervals."
UNEVEN = (
    "The spread of the errors differs between thirds of the line with no steady trend: prefer the robust intervals."
)
INDEPENDENCE = (
    "There is no clear sign that neighbouring {things} are related.",
    "Neighbouring {things} are related {where}, but only weakly.",
    "Neighbouring {things} may be related {where}. {remedy}",
    "Neighbouring {things} are related {where}, as is usual. {remedy}",
)
WHERE = {"time": "along the series", "space": "in space", "level": "across levels"}
NORMALITY = (
    "There is no clear sign that the {things} depart from a normal curve.",
    "The {things} depart from a normal curve, but too little to matter.",
    "The {things} may be {shape}: look at the normal quantile plot.",
    "The {things} are {shape}: {consequence}.",
)
SHAPES = ("skewed", "heavy-tailed", "flatter than a normal curve")
WORDS = {
    "paired": {
        "data": "values simulated from the fit",
        "things": "errors",
        "remedy": "The ranks stand, and ties allow for it. Quote the robust intervals, and do not go by `delta_aic`.",
        "consequence": "the ranks do not assume a normal curve, but if a few large errors could decide them, see "
        "whether `mae` agrees",
        "unfit": "do not use the line to predict such values. The ranks are not affected",
        "if_bent": "The ranks stand, as their measure needs no straight line.",
        "if_unequal": "The ranks stand, and ties allow for it.",
    },
    "distribution": {
        "data": "values of the run",
        "things": "values",
        "remedy": "The ranks stand, and ties allow for it. Do not go by `delta_aic`.",
        "consequence": "that is no flaw if the observations are too, but `aic` assumes a normal curve, so trust the "
        "Cramér distance over it",
        "unfit": "do not use this run for how often such values occur",
    },
}

# In the place of those words, where a likelihood ranks: it assumes what the checks test.
RANKED_BY_FIT = {
    "remedy": "The measure that ranks assumes independent points, so it overstates the gaps. The ties allow for that.",
    "consequence": "the measure that ranks assumes a normal curve, so the ranks are in doubt",
    "unfit": "the measure that ranks assumes otherwise, so the ranks are in doubt",
    "if_bent": "The measure that ranks assumes a straight line, so the ranks are in doubt.",
    "if_unequal": "The measure that ranks assumes that it does not, so the ranks are in doubt.",
}

CHANCE = "{passed} The classical p-value is small, but it assumes independent {things} of one size."

INFLUENCE_PASS = "No single point steers the fit."
INFLUENCE = {
    "warn": "One point ({point}) pulls on the fit: check its two values. It stays in the fit and the score.",
    "fail": "One point ({point}) steers the fit: check its two values. It stays in the fit and the score.",
}
