name: unspeckle
display_name: unspeckle
contributions:
  commands:
    - id: unspeckle.reader
      title: Open an ultrasound or OCT scan
      python_name: unspeckle.viewer.reader:get_reader
    - id: unspeckle.panel
      title: Remove speckle and blur
      python_name: unspeckle.viewer.panel:Panel
  readers:
    - command: unspeckle.reader
      # Formats are told by their content, since DICOM files often have no suffix.
      filename_patterns: ["*"]
  widgets:
    - command: unspeckle.panel
      display_name: Restore
