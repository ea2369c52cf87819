<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis version="3.22.0" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" opacity="1" alphaBand="-1" classificationMin="{{ stops | min }}" classificationMax="{{ stops | max }}">
      <rastershader>
        <colorrampshader colorRampType="INTERPOLATED" classificationMode="1" clip="0" minimumValue="{{ stops | min }}" maximumValue="{{ stops | max }}">
{% for score, (percentile, colour) in stops.items() %}
          <item value="{{ score }}" color="{{ colour }}" alpha="255" label="{{ "%.2f" % score }} (percentile {{ percentile }})"/>
{% endfor %}
          <rampLegendSettings useContinuousLegend="0"/>
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
  <blendMode>0</blendMode>
</qgis>
