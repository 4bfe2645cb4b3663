name: covcascade
display_name: covcascade
categories: [Annotation, Segmentation, Measurement]
contributions:
  commands:
    - id: covcascade.panel
      title: Mark, correct and measure objects
      python_name: covcascade.gui.panel:Panel
  widgets:
    - command: covcascade.panel
      display_name: Mark and measure
