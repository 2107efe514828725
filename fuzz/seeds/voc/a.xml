<?xml version="1.0"?><annotation><!-- c --><filename>a.jpg</filename><size><width>9</width><height>9</height></size>
<object a="b"><name><![CDATA[1]]></name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></object></annotation>
