pemap_add_unit_test(DriverTests SOURCES DriverTest.cpp DEPENDS PemapDriver)
