#include "driver/recipe.h"

namespace dx {

const std::map<std::string, Recipe::Precision> &Recipe::precisions() {
  static const std::map<std::string, Precision> names = {
      {"int8", Precision::Int8}, {"auto", Precision::Auto}, {"int16", Precision::Int16}};
  return names;
}

const std::map<std::string, Recipe::Profile> &Recipe::profiles() {
  static const std::map<std::string, Profile> names = {{"int8", Profile::Int8},
                                                       {"int8-symmetric", Profile::Int8Symmetric}};
  return names;
}

const std::map<std::string, Recipe::Method> &Recipe::methods() {
  static const std::map<std::string, Method> names = {{"ranges", Method::Ranges},
                                                      {"channels", Method::Channels},
                                                      {"rounding", Method::Rounding},
                                                      {"bias", Method::Bias}};
  return names;
}

} // namespace dx
