erode_test(text SOURCES answers_test.cc number_series_test.cc USES erode_text)
