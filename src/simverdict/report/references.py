"""The publications that a methods paragraph can cite."""

REFERENCES = {
    "Box and Cox 1964": "An analysis of transformations. Journal of the Royal Statistical Society B 26, 211–252.",
    "Breusch and Pagan 1979": "A simple test for heteroscedasticity and random coefficient variation. "
    "Econometrica 47, 1287–1294.",
    "Cohen 1960": "A coefficient of agreement for nominal scales. Educational and Psychological Measurement 20, 37–46.",
    "Cook 1977": "Detection of influential observation in linear regression. Technometrics 19, 15–18.",
    "Davidson and MacKinnon 1993": "Estimation and Inference in Econometrics. Oxford University Press.",
    "Dice 1945": "Measures of the amount of ecologic association between species. Ecology 26, 297–302.",
    "Ferro 2014": "Fair scores for ensemble forecasts. Quarterly Journal of the Royal Meteorological Society 140, "
    "1917–1923.",
    "Geyer 1992": "Practical Markov chain Monte Carlo. Statistical Science 7, 473–483.",
    "Geyer 1994": "Estimating normalizing constants and reweighting mixtures in Markov chain Monte Carlo. "
    "Technical Report 568, School of Statistics, University of Minnesota.",
    "Geyer 1999": "Likelihood inference for spatial point processes. In Stochastic Geometry: Likelihood and "
    "Computation, 79–140. Chapman and Hall/CRC.",
    "Geyer and Møller 1994": "Simulation procedures and likelihood inference for spatial point processes. "
    "Scandinavian Journal of Statistics 21, 359–373.",
    "Gneiting and Raftery 2007": "Strictly proper scoring rules, prediction, and estimation. Journal of the American "
    "Statistical Association 102, 359–378.",
    "Gupta et al. 2009": "Decomposition of the mean squared error and NSE performance criteria: implications for "
    "improving hydrological modelling. Journal of Hydrology 377, 80–91.",
    "Jaccard 1912": "The distribution of the flora in the alpine zone. New Phytologist 11, 37–50.",
    "Nash and Sutcliffe 1970": "River flow forecasting through conceptual models, part I: a discussion of principles. "
    "Journal of Hydrology 10, 282–290.",
    "Ramsey 1969": "Tests for specification errors in classical linear least-squares regression analysis. "
    "Journal of the Royal Statistical Society B 31, 350–371.",
    "Roberts and Lean 2008": "Scale-selective verification of rainfall accumulations from high-resolution forecasts "
    "of convective events. Monthly Weather Review 136, 78–97.",
    "Schaefer 1990": "The critical success index as an indicator of warning skill. Weather and Forecasting 5, 570–575.",
    "Schuirmann 1987": "A comparison of the two one-sided tests procedure and the power approach for assessing the "
    "equivalence of average bioavailability. Journal of Pharmacokinetics and Biopharmaceutics 15(6).",
    "Thorarinsdottir et al. 2013": "Using proper divergence functions to evaluate climate models. "
    "SIAM/ASA Journal on Uncertainty Quantification 1, 522–534.",
    "Yeo and Johnson 2000": "A new family of power transformations to improve normality or symmetry. "
    "Biometrika 87, 954–959.",
}
# By the name of a measure or a transform.
SOURCES = {
    "nse": "Nash and Sutcliffe 1970",
    "kge": "Gupta et al. 2009",
    "cramer": "Thorarinsdottir et al. 2013",
    "boxcox": "Box and Cox 1964",
    "yeojohnson": "Yeo and Johnson 2000",
}


def cited_in(paragraph: str) -> list[str]:
    """Return the full reference of each publication that a paragraph cites."""
    return [
        f"{citation[:-5]} ({citation[-4:]}). {rest}" for citation, rest in REFERENCES.items() if citation in paragraph
    ]
