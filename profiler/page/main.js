// Fills the page. The charts come last, because they take their width from the finished layout.

showHeader();
showTiles();
showCauses();
showEngines();
showAdvice();
showTrials();
showRegions();
showPlacement();
showLayers();
showTimeline();
showRoofline();
addEventListener("scroll", hideTooltip);
