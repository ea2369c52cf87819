# The nodes of the National Virtual Core Library: their data services, and the WFS that lists their boreholes.

CSIRO:
  path: https://nvclwebservices.csiro.au/NVCLDataServices/
  wfs: https://nvclwebservices.csiro.au/geoserver/ows
NSW:
  path: https://nvcl.geoscience.nsw.gov.au/NVCLDataServices/
  wfs: https://gs.geoscience.nsw.gov.au/geoserver/ows
NT:
  path: https://geology.data.nt.gov.au/NVCLDataServices/
  wfs: https://geology.data.nt.gov.au/geoserver/ows
  cql: false
QLD:
  path: https://geology.information.qld.gov.au/NVCLDataServices/
  wfs: https://geology.information.qld.gov.au/geoserver/ows
SA:
  path: https://sarigdata.pir.sa.gov.au/nvcl/NVCLDataServices/
  wfs: https://sarigdata.pir.sa.gov.au/geoserver/ows
TAS:
  path: https://www.mrt.tas.gov.au/NVCLDataServices/
  wfs: https://www.mrt.tas.gov.au/web-services/ows
VIC:
  path: https://geology.data.vic.gov.au/NVCLDataServices/
  wfs: https://geology.data.vic.gov.au/nvcl/ows
WA:
  path: https://geossdi.dmp.wa.gov.au/NVCLDataServices/
  wfs: https://geossdi.dmp.wa.gov.au/services/ows
