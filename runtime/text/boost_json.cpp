// Boost.JSON is compiled in, so that a program that embeds Spillway has no Boost to find.
#include <boost/json/src.hpp>
