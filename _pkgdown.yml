template:
  bootstrap: 5

reference:
  - title: Fit a model
    contents: [basisreg, basisreg_chunks, localreg]
  - title: Choose the terms
    desc: Start with `phi_smooth()` for a curve and `phi_random()` for groups.
    contents:
      - phi_smooth
      - phi_random
      - basisreg-by
      - phi_gp
      - phi_areas
      - phi_signal
      - phi_linear
      - phi_fourier
      - phi_gauss
      - phi_poly
      - phi_net
  - title: Describe the response and its noise
    contents: [basisreg-families, basisreg-responses, basisreg-variance, basisreg-correlation]
  - title: Summarise and test
    contents:
      - summary.basisreg
      - test_terms
      - anova.basisreg
      - term_effects
      - basisreg-groups
      - basisreg-methods
      - model.frame.basisreg
  - title: Predict and simulate
    contents: [predict.basisreg, predict_total, sample_curves, predict.localreg]
  - title: Check and compare fits
    contents: [compare_fits, criteria, score_grid, basisreg-influence]
  - title: Plot
    contents:
      - autoplot.basisreg
      - autoplot.basisreg_effects
      - autoplot.basisreg_comparison
      - autoplot.basisreg_grid
      - geom_basisreg
  - title: Use other packages
    contents: [basisreg-tidiers, basisreg-effects, basisreg-robust, basisreg-parsnip]
  - title: Understand the methods and limits
    contents: [basisreg-smoothing, basisreg-mixed, basisreg-noise, basisreg-data, basisreg-limits]
  - title: Define your own basis
    contents: [phi_custom, new_phi, phi_settings]
  - title: Example data
    contents: [lecture_data]

articles:
  - title: First steps
    navbar: ~
    contents: [basisreg, analysis]
  - title: Kinds of model
    navbar: Kinds of model
    contents: [mixed-models, families, noise, many-inputs, maps, large-data]
  - title: Background
    navbar: Background
    contents: [accuracy, lecture, extending]
