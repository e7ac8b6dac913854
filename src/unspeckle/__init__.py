"""Remove speckle and blur from ultrasound and OCT scans."""
